"""A prompt that is written as messages, each string of which is a template."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from promptreg_action.errors import Place, UserError, at, nearest, suggest
from promptreg_action.suite.conversations import read_tools
from promptreg_action.suite.documents import Mapping, as_text
from promptreg_action.suite.passages import strings_in
from promptreg_action.suite.prompts.parts import Compiler, Part, Values

ROLES = ("system", "developer", "user", "assistant", "tool")
_SHAPES = "A YAML or JSON prompt holds `system` and/or `user`, or `messages`, or is a list of messages."


def messages_part(compile_text: Compiler, document: Any, start: Place) -> Part:
    reader = _Reader(compile_text, start)
    written = reader.written_messages(document)
    messages = [reader.compile_value(message, start.line or 1) for message in written]
    tools = []
    if isinstance(document, Mapping):
        tools = read_tools(
            document.get("tools"), at(Place(start.path, document.line_of("tools")), "the prompt")
        )
    passages = list(strings_in([written, tools], start))
    return Part(lambda values: [render(values) for render in messages], passages, tools=tools)


def _as_chat_message(item: Any) -> Any:
    """The Responses API keeps a tool's call and its result as items without a role."""
    match item:
        case {"type": "function_call", "call_id": call, "name": name, "arguments": arguments}:
            function = Mapping(name=name, arguments=arguments)
            calls = [Mapping(id=call, type="function", function=function)]
            message = Mapping(role="assistant", content=None, tool_calls=calls)
        case {"type": "function_call_output", "call_id": call, "output": output}:
            message = Mapping(role="tool", tool_call_id=call, content=output)
        case _:
            return item
    message.line = getattr(item, "line", None)
    return message


class _Reader:
    def __init__(self, compile_text: Compiler, start: Place) -> None:
        self._compile, self._start, self._path = compile_text, start, start.path

    def written_messages(self, document: Any) -> list[Mapping]:
        if isinstance(document, Mapping):
            self._refuse_misspelt_keys(document)
            if "messages" in document and "user" in document:
                place = Place(self._path, document.line_of("user"))
                raise UserError("the prompt has both `messages` and `user`", _SHAPES, place)
            written = [self._shorthand(document, role) for role in ("system", "user") if role in document]
            listed = document.get("messages", [])
            written += listed if isinstance(listed, list) else [listed]
        else:
            written = document if isinstance(document, list) else []
        if not written:
            raise UserError("the prompt has no messages", _SHAPES + self._keys_hint(document), self._start)
        return [self._checked(_as_chat_message(message)) for message in written]

    def _keys_hint(self, document: Any) -> str:
        keys = list(document) if isinstance(document, dict) else []
        keys = sorted(keys, key=lambda key: -len(document[key]) if isinstance(document[key], str) else 0)[:8]
        return f" Or name a key, as in {self._path}:{keys[0]}; it has {', '.join(keys)}." if keys else ""

    def _refuse_misspelt_keys(self, document: Mapping) -> None:
        absent = {"system", "user", "messages", "tools"} - document.keys()
        for key in document:
            # Ignoring it would leave that text out of every request, and its edits unmeasured.
            stem = key.casefold().removesuffix("prompt").removesuffix("message").removesuffix("template")
            if match := nearest(stem.rstrip("_- ") or key, absent, cutoff=0.8):
                place = Place(self._path, document.line_of(key))
                raise UserError(
                    f"the key '{key}' would be ignored",
                    f"Did you mean '{match}'? Or name it in the config: {self._path}:{key}",
                    place,
                )

    @staticmethod
    def _shorthand(document: Mapping, role: str) -> Mapping:
        message = Mapping(role=role, content=document[role])
        message.line = document.line_of(role)
        if document.block_lines and role in document.block_lines:
            message.block_lines = {"content": document.block_lines[role]}
        return message

    def _checked(self, message: object) -> Mapping:
        place = Place(self._path, getattr(message, "line", None) or self._start.line)
        if not isinstance(message, Mapping) or "role" not in message:
            raise UserError("a message needs `role` and `content`", _SHAPES, place)
        if message["role"] not in ROLES:
            raise UserError(f"unknown role '{message['role']}'", suggest(str(message["role"]), ROLES), place)
        content = message.get("content")
        has_parts = isinstance(content, list) and all(isinstance(part, dict) for part in content)
        if not has_parts and "tool_calls" not in message:
            if (text := as_text(content)) is None:
                raise UserError(
                    f"the {message['role']} message {'has no text' if content is None else 'is not text'}",
                    "Write its content as one string. In YAML, quote text that starts with '{' or '[', "
                    "or use a `|` block.",
                    place,
                )
            message["content"] = text
        return message

    def compile_value(self, value: Any, line: int) -> Callable[[Values], Any]:
        if isinstance(value, Mapping):
            blocks = value.block_lines or {}
            fields = {
                key: self._compile(item, Place(self._path, blocks[key]))
                if key in blocks and isinstance(item, str)
                else self.compile_value(item, value.line_of(key) or line)
                for key, item in value.items()
            }
            return lambda values: {key: render(values) for key, render in fields.items()}
        if isinstance(value, list):
            items = [self.compile_value(item, line) for item in value]
            return lambda values: [render(values) for render in items]
        if not isinstance(value, str) or ("{" not in value and "}" not in value):
            return lambda _: value
        with self._errors_at(line):
            template = self._compile(value, Place(self._path, line))

        def render(values: Values) -> str:
            with self._errors_at(line):
                return template(values)

        return render

    @contextmanager
    def _errors_at(self, line: int) -> Iterator[None]:
        """Outside a `|` block, a string's line breaks are not the file's, so name the line it starts on."""
        try:
            yield
        except UserError as error:
            if error.place and error.place.path == self._path:
                raise UserError(error.problem, error.remedy, Place(self._path, line)) from error
            raise
