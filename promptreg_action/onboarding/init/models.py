"""Guesses the model from the way that the repository's code calls it."""

import re
from collections import Counter
from typing import Any

from promptreg_action.onboarding.init.candidates import source_files, text_of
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
    }


def needs_an_address(model: dict[str, Any]) -> bool:
    is_direct = model.get("provider", "openai") in ("openai", "anthropic") and "base_url" not in model
    return is_direct and bool(model.get("name")) and not _MAKERS_OWN.match(model["name"])
