"""Guesses the model from the way that the repository's code calls it."""

import re
from collections import Counter
from typing import Any

from promptreg_action.onboarding.init.candidates import files_mentioning, source_files, text_of
from promptreg_action.suite.files import Files

MOST_FILES_LOOKED_AT = 50
OLLAMA = "http://localhost:11434/v1"
_NAMES = re.compile(
    r"""(?i)\b\w*model(?:_?name|_?id)?["']?\s*(?::\s*str\s*=|[:=]|,|\|\||\?\?)\s*["']([\w./:-]*\d[\w./:-]*)["']"""
    r"""|\b(?:openai|anthropic)(?:\.\w+)?\(["']([\w.-]+)["']"""
)
_QUOTED_NAME = re.compile(r"""["'](?:\w+[:/])?((?:gpt|claude)-[\w.-]*\d[\w.-]*)["']""")
_IN_ENVIRONMENT = re.compile(r"""(?m)^\w*MODEL(?:_NAME)?=["']?([\w./:-]*\d[\w./:-]*)""")
_NOT_FOR_CHAT = re.compile("(?i)embed|whisper|tts|dall|rerank|moderation|image|minilm")
_LOOPBACK = re.compile(r"""(?i)base_?url\s*[:=]\s*["'](http://(?:localhost|127\.0\.0\.1)[\w:/.-]*)["']""")
# Many clients for other vendors have "openai" in their name, so that one comes last.
_VENDORS = {
    "AZURE_OPENAI_API_KEY": "AzureOpenAI|AzureChatOpenAI|ai-sdk/azure",
    "GEMINI_API_KEY": "genai|generativeai|ai-sdk/google",
    "GROQ_API_KEY": "groq",
    "MISTRAL_API_KEY": "mistralai",
    "OPENROUTER_API_KEY": "openrouter",
    "ANTHROPIC_API_KEY": "anthropic",
    "OPENAI_API_KEY": "openai|from agents ",
}
_ADDRESSES = {
    "GEMINI_API_KEY": "https://generativelanguage.googleapis.com/v1beta/openai",
    "GROQ_API_KEY": "https://api.groq.com/openai/v1",
    "MISTRAL_API_KEY": "https://api.mistral.ai/v1",
    "OPENROUTER_API_KEY": "https://openrouter.ai/api/v1",
    "AZURE_OPENAI_API_KEY": "https://YOUR-RESOURCE.openai.azure.com/openai/v1",
}
_MAKERS_OWN = re.compile(r"(ft:)?(gpt-|chatgpt|o\d|claude)")


def guess_model(files: Files, near: str) -> dict[str, Any]:
    """Only an address on this machine is taken over: any other would be sent the user's key unasked."""
    if near.endswith("SKILL.md"):  # the scripts beside a skill do not say who reads it
        return {"provider": "anthropic", "name": ""}
    paths = source_files(files, "openai|anthropic|ollama|model", "*.py", "*.ts", "*.js", "*.mjs")
    paths = sorted(paths, key=lambda path: (path != near, not re.search("model|llm|config|agent", path)))
    code = "\n".join(text_of(files, path) for path in paths[:MOST_FILES_LOOKED_AT])
    examples = (
        path for path in files.snapshot.entries if re.search(r"\.env\.(example|sample|template)$", path)
    )
    stated = [name for path in examples for name in _IN_ENVIRONMENT.findall(text_of(files, path))]
    used = Counter(first or second for first, second in _NAMES.findall(code))
    defaults = re.findall(r"""DEFAULT\w*MODEL\w* *= *["']([\w./:-]+)""", code)
    names = (*stated, *defaults, *(name for name, _ in used.most_common()), *_QUOTED_NAME.findall(code))
    name = next((name for name in names if not _NOT_FOR_CHAT.search(name)), "")
    name = re.sub("^(openai|anthropic)[:/]", "", name)
    is_anthropic = name.startswith("claude") or (
        not name and "anthropic" in code and "openai" not in code.lower()
    )
    is_ollamas = re.fullmatch(r"[\w.-]+:[\w.-]+", name) or (
        "ollama" in code.lower() and needs_an_address({"name": name})
    )
    address = match[1] if (match := _LOOPBACK.search(code)) else OLLAMA if is_ollamas else None
    return {
        "provider": "anthropic" if is_anthropic else "openai",
        "name": name,
        **({"base_url": address} if address else {}),
        **({} if address or is_anthropic else _other_vendor(files)),
    }


def _other_vendor(files: Files) -> dict[str, str]:
    """Give the vendor's own address for OpenAI's protocol, and its own key."""
    keys = guess_keys(files)
    if not keys or {"OPENAI_API_KEY", "ANTHROPIC_API_KEY"}.intersection(keys):
        return {}
    return {"base_url": _ADDRESSES[keys[0]], "api_key_env": keys[0]}


def needs_an_address(model: dict[str, Any]) -> bool:
    is_direct = model.get("provider", "openai") in ("openai", "anthropic") and "base_url" not in model
    return is_direct and bool(model.get("name")) and not _MAKERS_OWN.match(model["name"])


def guess_keys(files: Files) -> list[str]:
    """Name the vendors' keys that the repository mentions, or else that of a vendor that its code names."""
    places = (
        "*.py",
        "*.ts",
        "*.js",
        "*.mjs",
        "*.env*",
        "*.md",
        "*.toml",
        "*requirements*.txt",
        "*package.json",
    )
    mentioned = [key for key in _VENDORS if files_mentioning(files.snapshot, f"(^|[^A-Z_]){key}", *places)]
    return (
        mentioned or [key for key, words in _VENDORS.items() if source_files(files, words, *places[:4])][:1]
    )
