"""Converts a provider that is the user's own code or server."""

import json
import posixpath
import re
import shlex
from collections.abc import Mapping
from importlib.resources import files
from string import Template
from types import MappingProxyType
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from promptreg_action.change.paths import relative_to
from promptreg_action.onboarding.promptfoo.prompts import ImportedPrompt
from promptreg_action.onboarding.promptfoo.providers import ImportedProvider, holds_secret
from promptreg_action.onboarding.promptfoo.source import NotConverted, PromptfooConfig, field, slug
from promptreg_action.suite.app_settings import PLACEHOLDER

_FILE = re.compile(r"(?:file://|python:)?(?P<file>[^:]+\.(?:py|[cm]?[jt]s))(?::(?P<name>\w+))?")
_JSON_PATH = re.compile(r"(?:json|data)((?:\??\.\w+|\[\d+\])*);?")
_MODEL_SERVERS = re.compile(
    r"/(chat/completions|v1/(messages|responses)|api/(generate|chat))$|:generateContent"
)
START_UNKNOWN = "FILL-IN --port {port}"


class Answerer(NamedTuple):
    """An answerer holds the settings and the files that stand in for a promptfoo provider."""

    settings: dict[str, Any]  # for the suite: `model` or `app`, and more
    files: Mapping[str, str] = MappingProxyType({})
    transforms: tuple[str, ...] = ()


def is_code(provider: ImportedProvider) -> bool:
    return provider.id == "echo" or provider.id.startswith("exec:") or bool(_FILE.fullmatch(provider.id))


def is_server(provider: ImportedProvider) -> bool:
    return bool(re.match("https?(:|$)", provider.id))


def adapted(source: PromptfooConfig, provider: ImportedProvider, folder: str, home: str) -> Answerer:
    """A small file passes each request on, the way promptfoo does. `folder` is the new config's."""
    config = field(provider.written, "config", dict, provider.place)
    kept = {
        key: value
        for key, value in config.items()
        if not holds_secret({key: value}) and "{{" not in str(value)
    }
    for key in config.keys() - kept.keys():
        source.omit(
            provider.place, f"`{key}` of {provider.title}", "read it from the environment in the provider"
        )
    options, match = (
        json.dumps({"id": provider.labels[0] or None, "config": kept}),
        _FILE.fullmatch(provider.id),
    )
    values: dict[str, Any] = {}
    if provider.id == "echo":
        kind, stem = "echo", "echo"
    elif not match:
        kind, stem, command = "exec", "script", shlex.split(provider.id.removeprefix("exec:"))
        values = {"command": command, "folder": relative_to(folder, source.folder) or "."}
    else:
        path = source.paths(match["file"], provider.place)[0]
        kind, stem = (
            "python" if path.endswith(".py") else "javascript",
            posixpath.basename(path).split(".")[0],
        )
        where = relative_to(folder if kind == "python" else f"{home}/providers", path)
        values = {"path": where, "function": match["name"] or ("call_api" if kind == "python" else "default")}
    name = f"{slug(provider.labels[0] or stem).replace('-', '_')}_adapter"
    template = Template(files(__package__).joinpath("adapters", f"{kind}.txt").read_text(encoding="utf-8"))
    text = template.substitute(
        {key: json.dumps(value) for key, value in {**values, "options": options}.items()}
    )
    target = source.new_file(f"{home}/providers/{name}", ".mjs" if kind == "javascript" else ".py", text)
    model = {"provider": "python", "name": f"{relative_to(folder, target)}:answer"}
    if kind == "javascript":
        loader = ["--import", "tsx"] * values["path"].endswith("ts")
        model = {"provider": "command", "name": shlex.join(["node", *loader, relative_to(folder, target)])}
        source.differs(*["A provider in TypeScript needs tsx: `npm install --save-dev tsx`."] * bool(loader))
    return Answerer({"model": model}, {target: text})


def as_application(
    source: PromptfooConfig, provider: ImportedProvider, prompt: ImportedPrompt, start: str | None
) -> Answerer:
    """Each side must run its own revision, so the server is started here, wherever promptfoo found it."""
    config = field(provider.written, "config", dict, provider.place)
    url = urlsplit(str(config.get("url") or provider.id))
    if _MODEL_SERVERS.search(url.path):
        raise NotConverted("it calls a model's API directly; name that as `model`, with its `base_url`")
    if "request" in config or config.get("transformRequest") or not url.netloc:
        raise NotConverted("its request is raw text, is built by code, or has no `url`")
    body, method = config.get("body"), str(config.get("method") or "POST").upper()
    if isinstance(body, str):
        body = _json_template(body)
    if (
        method != ("GET" if body is None else "POST")
        or holds_secret(body)
        or holds_secret(config.get("queryParams"))
    ):
        raise NotConverted("only a POST of JSON or a GET can be sent, and no key is copied")
    if "{{" in url.netloc or (url.query and "{{" not in url.query):
        source.differs(f"Check the `url` of {provider.title}: its host, and any query string, were left out.")
    query = [url.query] * ("{{" in url.query)
    query += [f"{key}={value}" for key, value in field(config, "queryParams", dict, provider.place).items()]
    target = _filled(url.path + "?" * bool(query) + "&".join(query), prompt)
    for name in field(config, "headers", dict, provider.place):
        if name.lower() not in ("content-type", "accept"):
            source.omit(provider.place, f"the header {name} of {provider.title}", "an `app` gets no headers")
    source.differs(
        f"promptfoo called a server at {url.hostname}. Here, `app.start` starts each revision's own."
    )
    app = {"start": start or START_UNKNOWN, "url": f"http://127.0.0.1:{{port}}{target}"}
    app |= {} if body is None else {"body": _filled(body, prompt)}
    reader = str(config.get("transformResponse") or config.get("responseParser") or "").strip()
    if reader.startswith("file://"):
        raise NotConverted("a file reads its response; give `app.answer` a JSONPath instead")
    if path := _JSON_PATH.fullmatch(reader):
        return Answerer({"app": {**app, "answer": f"${path[1].replace('?', '')}"}})
    return Answerer({"app": app}, transforms=(_as_transform(reader),) if reader else ())


def _json_template(text: str) -> Any:
    try:
        return json.loads(re.sub(r"\{\{\s*(\w+)\s*\|\s*dump\s*\}\}", r'"{{\1}}"', text))
    except ValueError:
        raise NotConverted("its body is not JSON") from None


def _filled(value: Any, prompt: ImportedPrompt) -> Any:
    """Put the prompt's own text in place of {{prompt}}."""
    if isinstance(value, dict):
        return {key: _filled(item, prompt) for key, item in value.items()}
    if not isinstance(value, str):
        return [_filled(item, prompt) for item in value] if isinstance(value, list) else value
    text = re.sub(r"\{\{\s*prompt\s*\}\}", lambda _: prompt.text.strip(), value)
    is_plain = "{%" not in text and all(name.isidentifier() for name in PLACEHOLDER.findall(text))
    if not is_plain or (text != value and prompt.function):
        raise NotConverted("its request needs more of a template than {{ name }}")
    return text


def _as_transform(reader: str) -> str:
    is_function = re.match(r"(async\s+)?(\(.*?\)\s*=>|function\b)", reader)
    call = f"({reader.rstrip(';')})" + "(json, text)" * bool(is_function)
    return (
        "const text = output;\nlet json;\ntry { json = JSON.parse(text); } catch {}\n"
        f"const result = await {call};\nreturn result?.output ?? result;"
    )
