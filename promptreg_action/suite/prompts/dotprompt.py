"""Dotprompt files, rendered by their makers' library."""

import asyncio
import json
import posixpath
import re
import sys
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any

from promptreg_action.change.paths import join_inside
from promptreg_action.errors import Place, UserError
from promptreg_action.suite.files import Files
from promptreg_action.suite.limits import MOST_DOTPROMPT_CALLS
from promptreg_action.suite.passages import Passage
from promptreg_action.suite.prompts.front_matter import params_in
from promptreg_action.suite.prompts.parts import Message, ModelHints, Part, Values

_HISTORY = {"role": "user", "content": [{"text": "\0"}]}  # shows where the library puts the earlier turns
_TAG = re.compile(r"\{\{(?!!)(.*?)\}\}", re.DOTALL)
_NAME = re.compile(r"""(?<![\w@])[^\W\d][\w-]*(?![\w=-])|"[^"]*"|'[^']*'""")
_INNER_SCOPE = re.compile(r"\{\{~?#(each|with)\b.*?\{\{~?/\1", re.DOTALL)  # its names are an item's
_PRINTED = re.compile(r"\{\{~?\s*(?!(?:else|history|this)\b)([^\W\d][\w-]*)[\w.]*\s*~?\}\}")


def dotprompt_part(files: Files, text: str, path: str) -> Part:
    try:
        import dotpromptz
    except ImportError as error:
        raise UserError(
            "a .prompt file needs promptreg's `dotprompt` extra",
            "Install it. For the hook, add `additional_dependencies: ['.[dotprompt]']`. "
            "If the file is not Dotprompt, rename it.",
            Place(path),
        ) from error
    sources = [text]

    async def partial(name: str) -> str:
        sources.append(_partial(files, name, path))
        return sources[-1]

    async def schema_in_code(name: str) -> dict[str, Any]:
        return {"type": "object"}

    engine = dotpromptz.Dotprompt(partial_resolver=partial, schema_resolver=schema_in_code)
    compiled = _finish(engine.compile(text), path)
    metadata = _finish(engine.render_metadata(text), path)
    tags = " ".join(tag for source in sources for tag in _TAG.findall(source))
    names = list(dict.fromkeys(_NAME.findall(tags)))
    printed = {name for source in sources for name in _PRINTED.findall(_INNER_SCOPE.sub("", source))}
    defaults = (metadata.input and metadata.input.default) or {}
    required = ((metadata.input and metadata.input.schema) or {}).get("required", [])

    def render(values: Values) -> list[Message]:
        given = values.take_all([*names, *required])
        values.unknown &= printed  # the rest may be helpers
        for name in required:
            if name not in given and name not in defaults:
                raise values.undefined(name, Place(path))
        history = values.case.history
        data = {"input": given, "messages": [_HISTORY] if history else None}
        rendered = _finish(compiled(dotpromptz.DataArgument.model_validate(data)), path)
        values.used.add("history")
        messages = map(_message, rendered.messages)
        return [turn for each in messages for turn in (history if each["content"] == "\0" else [each])]

    tools = [
        {"name": tool.name, "description": tool.description or "", "parameters": tool.input_schema}
        for tool in metadata.tool_defs or ()
    ]
    passages = [Passage(Place(path, 1), text, keeps_its_lines=True)]
    return Part(render, passages, True, tools, _hints(metadata), metadata.tools or ())


def _partial(files: Files, name: str, path: str) -> str:
    """Genkit finds them anywhere under its prompt folder, so look upwards too."""
    inner, base = posixpath.split(name)
    folders = path.split("/")[:-1]
    if join_inside("/".join(folders), name) is None:
        raise UserError(f"the partial '{name}' is outside the repository", "Move it inside.", Place(path))
    for depth in range(len(folders), -1, -1):
        found = join_inside("/".join(folders[:depth]), posixpath.join(inner, f"_{base}.prompt"))
        if found and files.exists(found):
            return files.text(found)
    raise UserError(
        f"the partial '{name}' has no file", f"Put _{base}.prompt beside the prompt.", Place(path)
    )


def _finish(work: Coroutine[Any, Any, Any], path: str) -> Any:
    """Run the library on a thread of its own, since the caller's may already run an event loop."""
    calls = count()

    def watch(*_: object) -> None:  # the library has no limit on loops or partials
        if next(calls) > MOST_DOTPROMPT_CALLS:
            raise ValueError("it does not come to an end")

    async def limited() -> Any:
        sys.setprofile(watch)
        return await work

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(asyncio.run, limited()).result()
        except Exception as error:  # a template is a program, and can raise anything
            if isinstance(cause := error.__cause__ or error, UserError):
                raise cause from None
            raise UserError(f"the template fails: {error}", "Correct it.", Place(path)) from error


def _message(message: Any) -> Message:
    parts: list[dict[str, Any]] = [
        {"type": "text", "text": part.text}
        if hasattr(part, "text")
        else {"type": "image_url", "image_url": {"url": part.media.url}}
        for part in message.content
        if hasattr(part, "text") or hasattr(part, "media")
    ]
    is_text = all("text" in part for part in parts)
    role = "assistant" if message.role.value == "model" else message.role.value
    return {"role": role, "content": "".join(part["text"] for part in parts) if is_text else parts}


def _hints(metadata: Any) -> ModelHints:
    config = json.dumps(metadata.config or {}, default=str)  # the library's YAML has dates
    params, output = params_in(json.loads(config)), metadata.output
    if output and output.schema and output.schema != {"type": "object"}:
        schema = {"name": "output", "schema": output.schema}
        params["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif output and (output.schema or output.format == "json"):
        params["response_format"] = {"type": "json_object"}
    # The first word names Genkit's plug-in, and is no part of the model's name.
    return ModelHints(metadata.model and metadata.model.split("/", 1)[-1], params)
