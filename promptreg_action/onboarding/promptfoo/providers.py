"""Turns promptfoo's providers into model settings. No key is ever copied."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from promptreg_action.errors import Place, UserError
from promptreg_action.onboarding.promptfoo.source import (
    DOCUMENTS,
    Located,
    NotConverted,
    PromptfooConfig,
    field,
    place_of,
)
from promptreg_action.suite.documents import as_text
from promptreg_action.values import listed

# The address of each service's OpenAI-compatible API, and the variable in which promptfoo looks for its key.
_SERVICES = {
    "openai": (None, None),
    "anthropic": (None, None),
    "azure": (None, "AZURE_API_KEY"),
    "ollama": ("http://localhost:11434", None),
    "cerebras": ("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
    "deepseek": ("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "fireworks": ("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    "google": ("https://generativelanguage.googleapis.com/v1beta/openai", "GOOGLE_API_KEY"),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "huggingface": ("https://router.huggingface.co/v1", "HF_TOKEN"),
    "mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "perplexity": ("https://api.perplexity.ai", "PERPLEXITY_API_KEY"),
    "togetherai": ("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY"),
}
_OWN_API = ("ollama", "google", "azure")
_THROUGH_LITELLM = {"bedrock": "bedrock", "vertex": "vertex_ai"}
_CHAT_MODES = ("converse", "chat", "messages", "responses")
_OTHER_MODES = re.compile(
    "(completion|embeddings?|assistant|agents?|image|video|realtime|live|moderation|transcription|tts|speech"
    "|voice|codex|claude-agent-sdk|claude-code|text|feature|sentence|token|kb)(-[a-z-]+)?"
)
_PARAMS = (
    *(
        "temperature",
        "top_p",
        "top_k",
        "max_tokens",
        "max_completion_tokens",
        "seed",
        "stop",
        "stop_sequences",
    ),
    *(
        "presence_penalty",
        "frequency_penalty",
        "response_format",
        "reasoning_effort",
        "verbosity",
        "thinking",
    ),
    *("tools", "tool_choice", "service_tier"),
)
_RENAMED = {"num_predict": "max_tokens", "maxOutputTokens": "max_tokens", "topP": "top_p"}
_RENAMED["max_output_tokens"] = "max_completion_tokens"
_READ_HERE = (
    "apiBaseUrl",
    "apiHost",
    "apiKeyEnvar",
    "apiKeyRequired",
    "model",
    "headers",
    "omitDefaults",
    "passthrough",
)
_REASONING = re.compile(r"(^|/|ft:)(o[134]|gpt-[5-9])")
_TAKES_TEMPERATURE = re.compile(r"claude-(?:[23]|[a-z]+-4(?:-[0-6])?(?:-\d{8}|-latest)?$)")
_HARMLESS_HEADER = re.compile(
    "(?i)http-referer|x-title|user-agent|(anthropic|openai)-(beta|version|organization|project)"
)
API_KEY = re.compile("(?i)api.?key")
_SECRET = re.compile(f"{API_KEY.pattern}|secret|password|authorization|(?<![a-z])token$")


class ImportedProvider(NamedTuple):
    """This is one of promptfoo's providers, as its config has it."""

    id: str
    place: Place
    written: dict[str, Any]

    @property
    def title(self) -> str:
        """Name the provider without its address or command, which may hold a key."""
        is_risky = re.match("(https?|wss?|webhook|exec):", self.id)
        return f"provider {is_risky[1] if is_risky else self.id}"

    @property
    def labels(self) -> list[str]:
        return [as_text(self.written.get("label")) or "", self.id]


def read_providers(source: PromptfooConfig, config: Located) -> Iterator[ImportedProvider]:
    key = "targets" if "targets" in config else "providers"
    near = place_of(config, Place(source.path), key)
    for entry in listed(config.get(key)):
        with source.part(near, "a provider"):
            yield from provider_in(source, entry, near)


def provider_in(source: PromptfooConfig, entry: Any, near: Place) -> list[ImportedProvider]:
    """A file may hold several."""
    is_file = isinstance(entry, str) and entry.startswith("file://") and entry.endswith(DOCUMENTS)
    files, providers = source.paths(entry, near) if is_file else [], []
    for each in [one for path in files for one in listed(source.document(path))] or [entry]:
        place, name = place_of(each, near), each.get("id") if isinstance(each, dict) else each
        if name is None and isinstance(each, dict) and len(each) == 1:
            ((name, each),) = each.items()
        if not isinstance(name, str):
            raise UserError("it has no id", "Write it as openai:chat:MODEL.", place)
        providers.append(ImportedProvider(name, place, each if isinstance(each, dict) else {}))
    return providers


def model_of(
    source: PromptfooConfig, provider: ImportedProvider, overrides: dict[str, Any], env: dict[str, Any]
) -> dict[str, Any]:
    """`overrides` is the prompt's `config`, and `env` the whole config's."""
    written, place = provider.written, provider.place
    config = field(written, "config", dict, place) | overrides
    service, _, name = provider.id.partition(":")
    service = service.replace("azureopenai", "azure")
    mode, _, rest = name.partition(":")
    if service not in (*_SERVICES, *_THROUGH_LITELLM) or (
        _OTHER_MODES.fullmatch(mode) and (service, mode) != ("ollama", "completion")
    ):
        raise NotConverted("it is no chat API of OpenAI's or Anthropic's kind; see docs/providers.md")
    name = (rest if mode in (*_CHAT_MODES, "completion") else name) or as_text(config.get("model")) or ""
    if not name or "{{" in name:
        raise NotConverted("it names no model, or takes the name from the environment")
    if service in _OWN_API:
        source.differs(f"{service} is called through its OpenAI-compatible API, whose defaults may differ.")
    for key in sorted(written.keys() - {"id", "label", "config", "prompts", "transform"}):
        source.omit(place_of(written, place, key), f"`{key}` of {provider.title}", "it has no counterpart")
    if service in _THROUGH_LITELLM:
        source.differs(f"{service} is called through LiteLLM: install promptreg with the `litellm` extra.")
        params = _params(source, provider, config)
        return {"provider": "litellm", "name": f"{_THROUGH_LITELLM[service]}/{name}", "params": params}
    model = {
        "provider": "anthropic" if service == "anthropic" else "openai",
        "name": name,
        "api": "responses" if mode == "responses" and service != "anthropic" else None,
        "base_url": _base_url(service, config, env | field(written, "env", dict, place)),
        "api_key_env": _key_variable(config) or _SERVICES[service][1],
        "headers": _headers(source, provider, config),
        "params": _with_defaults(service, name, config, _params(source, provider, config)),
    }
    return {key: value for key, value in model.items() if value}


def _base_url(service: str, config: dict[str, Any], env: dict[str, Any]) -> str | None:
    prefix = service.upper()
    host = config.get("apiHost") or env.get(f"{prefix}_API_HOST")
    url = config.get("apiBaseUrl") or env.get(f"{prefix}_API_BASE_URL") or env.get(f"{prefix}_BASE_URL")
    if host:
        url = f"https://{str(host).removeprefix('https://')}" + "/v1" * (service not in _OWN_API)
    if url and service == "google":
        raise NotConverted("its address is for Google's own API")
    url = str(url or _SERVICES[service][0] or "").rstrip("/")
    if (url or service == "azure") and not re.fullmatch(r"https?://[^\s@?{]+", url):
        raise NotConverted(
            "its address comes from the environment, or may hold a key; write a plain `apiBaseUrl`"
        )
    ending = {"ollama": "/v1", "azure": "/openai/v1"}.get(service, "")
    return url.removesuffix(ending) + ending or None


def _headers(source: PromptfooConfig, provider: ImportedProvider, config: dict[str, Any]) -> dict[str, str]:
    """A gateway may route by them. But a value that is written out may be a key."""
    headers = {}
    for name, value in field(config, "headers", dict, provider.place).items():
        text = re.sub(r"\{\{\s*env\.(\w+)\s*\}\}", r"${\1}", str(value))
        if re.fullmatch(r"(\w+ )?\$\{\w+\}", text) or _HARMLESS_HEADER.fullmatch(name):
            headers[name] = text
        elif name.lower() != "content-type":
            why = "it may be a key; add it to the model's `headers`, as ${VARIABLE} if it is one"
            source.omit(provider.place, f"the header {name} of {provider.title}", why)
    return headers


def _key_variable(config: dict[str, Any]) -> str | None:
    named = re.fullmatch(r"\{\{\s*env\.(\w+)\s*\}\}|\$\{(\w+)\}", str(config.get("apiKey")))
    name = str(config.get("apiKeyEnvar") or (named and (named[1] or named[2])))
    return name if re.fullmatch("[A-Z_][A-Z0-9_]*", name) else None


def _params(source: PromptfooConfig, provider: ImportedProvider, config: dict[str, Any]) -> dict[str, Any]:
    passed, params = field(config, "passthrough", dict, provider.place), {}
    for key, value in (config | passed).items():
        if key in _READ_HERE and key not in passed and (key != "apiKeyEnvar" or _key_variable(config)):
            continue
        place = place_of(provider.written.get("config"), provider.place, key)
        with source.part(place, f"`{key}` of {provider.title}"):
            if key == "apiKey" and _key_variable(config):
                continue
            if holds_secret({key: value} if key not in _PARAMS else {}):
                raise NotConverted("a key is never copied; export it, and name the variable in `api_key_env`")
            if re.search("(?i)url$|host$|endpoint$", key) and key not in passed:
                raise NotConverted("promptfoo ignores it too; if it is the model's address, set `base_url`")
            if key not in (*_PARAMS, *_RENAMED, *passed) or key in ("model", "messages", "system", "stream"):
                raise NotConverted("if the API takes it, add it to the model's `params`")
            if "{{" in str(value := source.expanded(value, place)):
                raise NotConverted("it is a template, and `params` are the same for every case")
            params[_RENAMED.get(key, key)] = value
            if key == "tools":
                why = "promptfoo's assertions see them as JSON text; check them with `expected_calls`"
                source.omit(place, f"tool calls of {provider.title}", why)
    return params


def holds_secret(value: Any) -> bool:
    return isinstance(value, dict) and any(_SECRET.search(key) or holds_secret(value[key]) for key in value)


def _with_defaults(service: str, name: str, config: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
    """promptfoo sends settings that nobody wrote, and holds back those that a model refuses."""
    defaults, refused = {"max_tokens": 1024, "temperature": 0}, []
    if service == "anthropic":
        if params.get("thinking"):
            defaults, refused = {"max_tokens": 2048}, ["temperature", "top_k"]
        elif "top_p" in params:
            refused = ["temperature"]
        elif not _TAKES_TEMPERATURE.match(name):
            del defaults["temperature"]
    elif service in ("ollama", "google") or config.get("omitDefaults"):
        defaults = {}
    if service != "anthropic" and _REASONING.search(name):
        refused = ["max_tokens", "temperature"]
    return {key: value for key, value in (defaults | params).items() if key not in refused}
