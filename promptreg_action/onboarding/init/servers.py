"""Finds a server's route that takes a user's message, and works out how to start it and what to send."""

import ast
import posixpath
import re
import shlex
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from promptreg_action.change.paths import relative_to
from promptreg_action.onboarding.init.candidates import QUERY_NAME, source_files, text_of
from promptreg_action.suite.files import Files

UNKNOWN = "FILL-IN"
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_ANSWER_NAME = re.compile("answer|reply|response|output|result|completion|content|text|message")
_NOT_FOR_CHAT = re.compile("upload|login|feedback|embed|ingest|speech|tts|image|webhook|[{<\\[:]")
_ROUTE = re.compile(r"\w+\.(?:post\('(/[^']*)'|route\('(/[^']*)'.*'POST')")
_CHATKIT_MESSAGE = {
    "content": [{"type": "input_text", "text": "{{ query }}"}],
    "attachments": [],
    "inference_options": {},
}
_CHATKIT = {
    "body": {"type": "threads.create", "params": {"input": _CHATKIT_MESSAGE}},
    "answer": "$[?@.type == 'thread.item.done' && @.item.type == 'assistant_message'].item.content[*].text",
}
_UI_MESSAGES = {  # the Vercel AI SDK's
    "body": {
        "messages": [
            {"id": "{{ session }}", "role": "user", "parts": [{"type": "text", "text": "{{ query }}"}]}
        ]
    },
    "answer": "$[?@.type == 'text-delta'].delta",
}


class FoundApp(NamedTuple):
    """This is a way into an application, with its settings and what may keep it from running."""

    address: str  # FILE:FUNCTION or FILE:/ROUTE
    settings: dict[str, Any]  # for `app`
    obstacles: tuple[str, ...] = ()


def find_servers(files: Files, folder: str) -> list[FoundApp]:
    """`folder` is the config's. Where a route has a streaming version too, only the plain one is given."""
    found = [*_python_routes(files, folder), *_express_routes(files, folder), *_next_routes(files, folder)]
    plain = [each for each in found if not re.search("stream", each.settings["url"])]
    return plain or found


def python_tree(files: Files, path: str) -> ast.Module:
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text_of(files, path))
    return ast.Module([], [])


def _found(path: str, route: str, start: str, exchange: dict[str, Any]) -> Iterator[FoundApp]:
    if exchange.get("body") and not _NOT_FOR_CHAT.search(route):
        settings = {"start": start, "url": f"http://127.0.0.1:{{port}}{route}", **exchange}
        unknown = ("some of its request is unknown",) * (UNKNOWN in str(settings))
        yield FoundApp(f"{path}:{route}", {key: value for key, value in settings.items() if value}, unknown)


def _body(fields: Iterable[str], required: Iterable[str] = ()) -> dict[str, Any] | None:
    """A field's name may end in [] for a list."""
    fields = list(fields)
    text = next(filter(QUERY_NAME.fullmatch, fields), None)
    turns = next((name for name in fields if re.fullmatch(r"messages(\[\])?|input\[\]", name)), None)
    if not (text or turns):
        return None
    body = {text: "{{ query }}"} if text else {str(turns).removesuffix("[]"): "{{ messages }}"}
    for name in (name.removesuffix("[]") for name in required if name not in (text, turns)):
        is_session = re.search("(?i)(session|thread|conversation|user|chat)_?id", name)
        body[name] = "{{ session }}" if is_session else "{{ history }}" if "history" in name else UNKNOWN
    return body


def _answer(keys: Iterable[str]) -> str | None:
    keys = list(keys)
    return next((f"$.{name}" for name in _ANSWER_NAME.pattern.split("|") if name in keys), None)


def _python_routes(files: Files, folder: str) -> Iterator[FoundApp]:
    starts = {
        path: _start(files, path, folder)
        for path in source_files(files, r"= *(fastapi\.)?(FastAPI|Flask|Quart)\(", "*.py")
    }
    for path in source_files(files, r"^ *@\w+\.(post|route)\(", "*.py") if starts else ():
        main = max(starts, key=lambda other: len(posixpath.commonpath([path, other])))
        text, stem = text_of(files, path), posixpath.basename(path)[:-3]
        mounted = rf"(?:include_router|register_blueprint)\([\w.]*{stem}[^()]*prefix=[\"']([^\"']*)"
        own = re.findall(r"(?:APIRouter|Blueprint)\([^()]*prefix=[\"']([^\"']*)", text)[:1]
        prefix = "".join([*re.findall(mounted, text_of(files, main))[:1], *own])
        for node in (node for node in ast.walk(python_tree(files, path)) if isinstance(node, _Function)):
            for route in filter(None, (_ROUTE.match(ast.unparse(each)) for each in node.decorator_list)):
                is_chatkit = "chatkit" in text and ".process(" in ast.unparse(node)
                exchange = _CHATKIT if is_chatkit else _python_exchange(files, node)
                forms = re.findall(r"(\w+): [^:]*Form\(", ast.unparse(node.args))
                exchange = {"body": _body(forms)} if forms else exchange
                for each in _found(path, prefix + (route[1] or route[2]), starts[main], exchange):
                    yield (
                        each._replace(obstacles=("it takes a form, and promptreg sends JSON",))
                        if forms
                        else each
                    )


def _start(files: Files, path: str, folder: str) -> str:
    text = text_of(files, path)
    made = re.search(r"(?m)^( *)(\w+)(?:: *\w+)? *= *(?:fastapi\.)?(FastAPI|Flask|Quart)\(", text)
    factories = re.findall(r"(?m)^def (\w+)", text[: made.start()]) if made and made[1] else []
    name = factories[-1] if factories else made[2] if made else "app"
    if made and made[3] != "FastAPI":
        application = shlex.quote(f"{relative_to(folder, path)}:{name}")
        return f"{made[3].lower()} --app {application} run --port {{port}}"
    # The module is imported from the folder that its own imports start in.
    *folders, module = path.removesuffix(".py").removesuffix("/__init__").split("/")
    roots = [
        n for n, each in enumerate(folders) if re.search(rf"(?m)^(from|import) {re.escape(each)}\b", text)
    ]
    depth = min(roots, default=len(folders) - bool(folders and re.search(r"(?m)^from \.", text)))
    root = relative_to(folder, "/".join(folders[:depth]) or ".")
    options = ["--factory"] * bool(factories) + ["--app-dir", root] * (root not in ("", "."))
    return (
        shlex.join(["uvicorn", f"{'.'.join([*folders[depth:], module])}:{name}", *options]) + " --port {port}"
    )


def _python_exchange(files: Files, handler: _Function) -> dict[str, Any]:
    source = ast.unparse(handler)
    models = (_fields(files, ast.unparse(each.annotation)) for each in handler.args.args if each.annotation)
    bodies = (_body(fields, [name for name in fields if fields[name]]) for fields in models)
    read = re.findall(r"(?:json|data|body|payload|json\(\)\)?)(?:\.get\(|\[)'(\w+)'", source)
    body = next(filter(None, bodies), None) or _body(read)
    keys = re.findall(r"'(\w+)':|(\w+)=", "".join(re.findall(r"return (?!.*'error').*", source)))
    return {"body": body, "answer": _answer(quoted or named for quoted, named in keys if named != "content")}


def _fields(files: Files, model: str) -> dict[str, bool]:
    """List a pydantic model's fields, and whether each is required."""
    paths = source_files(files, rf"^class {model}\(", "*.py") if model.isidentifier() else []
    classes = (n for path in paths for n in python_tree(files, path).body if isinstance(n, ast.ClassDef))
    members = next((each.body for each in classes if each.name == model), [])
    return {
        ast.unparse(each.target) + "[]" * ast.unparse(each.annotation).lower().startswith("list"): (
            each.value is None or bool(re.match(r"Field\((\.\.\.|(?!default)\w+=)", ast.unparse(each.value)))
        )
        for each in members
        if isinstance(each, ast.AnnAssign)
    }


def _script_exchange(source: str) -> dict[str, Any]:
    unpacked = re.findall(
        r"\{([^{}]*)\}(?::[^=]*)? *= *(?:await )?(?:req|request)\.(?:body|json\(\))", source
    )
    read = [*re.findall(r"\w+", " ".join(unpacked)), *re.findall(r"\bbody\??\.(\w+)", source)]
    returned = " ".join(re.findall(r"\.(?:json|send)\(\{([^{}]*)", source))
    return {"body": _body(read), "answer": _answer(re.findall(r"(?:^|[,\s])(\w+) *(?:[:,]|$)", returned))}


def _express_routes(files: Files, folder: str) -> Iterator[FoundApp]:
    for path in source_files(files, r"\bapp\.post\(", "*.js", "*.mjs", "*.ts"):
        text = text_of(files, path)
        start = f"{'tsx' if path.endswith('.ts') else 'node'} {shlex.quote(relative_to(folder, path))}"
        for route, source in re.findall(r"app\.post\(\s*[\"'](/[^\"']*)[\"'](.*?)^\}\)", text, re.S | re.M):
            for each in _found(path, route, start, _script_exchange(source)):
                is_fixed = not re.search(r"env\.PORT\b", text)
                yield each._replace(
                    obstacles=(*each.obstacles, *["it does not read the variable PORT"] * is_fixed)
                )


def _next_routes(files: Files, folder: str) -> Iterator[FoundApp]:
    for path in source_files(
        files, r"(stream|generate)Text|completions\.create", "*app/*route.ts", "*app/*route.js"
    ):
        root, _, route = re.split(r"(?:^|/)(src/)?app/", path, maxsplit=1)
        route = re.sub(r"\([^/]*\)/", "", f"/{route}").rpartition("/")[0]
        text = text_of(files, path)
        exchange = _UI_MESSAGES if "UIMessageStream" in text else _script_exchange(text)
        start = f"next dev {shlex.quote(relative_to(folder, root or '.') or '.')} --port {{port}}"
        for each in _found(path, route, start, {**exchange, "concurrency": 1}):
            yield each._replace(
                obstacles=(*each.obstacles, "Next.js needs its own packages in each copy: set `app.setup`")
            )
