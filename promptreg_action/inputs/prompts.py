"""Loads a prompt file and renders it into the messages for a case."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from promptreg_action.errors import Place, UserError, nearest, suggest
from promptreg_action.inputs.conversations import read_tools
from promptreg_action.inputs.documents import Mapping, as_text, parse_json, parse_yaml
from promptreg_action.inputs.files import Files
from promptreg_action.inputs.rules import at
from promptreg_action.inputs.templates import Values, compiler
from promptreg_action.scoring.cases import Case

Message = dict[str, Any]
ROLES = ("system", "developer", "user", "assistant", "tool")
_SHAPES = "A YAML or JSON prompt holds `system` and/or `user`, or `messages`, or is a list of messages."


class Prompt:
    def __init__(
        self, files: Files, path: str, syntax: str, config_folder: str, named_at: Place | None
    ) -> None:
        self._path = path
        text = files.text(path, named_at)
        real_folder = posixpath.dirname(files.snapshot.resolve(path) or path)
        self._compile = compiler(syntax, files, [posixpath.dirname(path), real_folder, config_folder, ""])
        suffix = posixpath.splitext(path)[1].lower()
        self._is_one_template = suffix not in (".json", ".yaml", ".yml")
        self.tools: list[dict[str, Any]] = []
        self._messages: list[Callable[[Values], Any]]
        if self._is_one_template:
            template = self._compile(text.removesuffix("\n"), Place(path, 1))
            self._messages = [lambda values: {"role": "user", "content": template(values)}]
        else:
            document = (parse_json if suffix == ".json" else parse_yaml)(text, path)
            self._messages = [self._compile_value(message, 1) for message in self._written_messages(document)]
            if isinstance(document, Mapping):
                self.tools = read_tools(
                    document.get("tools"), at(Place(path, document.line_of("tools")), "the prompt")
                )

    def render(self, case: Case) -> list[Message]:
        values = Values(case.name, case.variables)
        messages: list[Message] = [render(values) for render in self._messages]
        if self._is_one_template and "query" not in values.used:
            messages = [{**message, "role": "system"} for message in messages if message["content"].strip()]
        has_user = any(message["role"] == "user" for message in messages)
        ends_with_the_case = has_user and messages[-1]["role"] == "user" and values.used & case.vars.keys()
        if not (has_user and "query" in values.used) and not ends_with_the_case:
            messages.append({"role": "user", "content": case.query})
        if case.history:
            last_question = max(n for n, message in enumerate(messages) if message["role"] == "user")
            messages[last_question:last_question] = case.history
        return messages

    def _written_messages(self, document: Any) -> list[Mapping]:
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
            raise UserError("the prompt has no messages", _SHAPES, Place(self._path, 1))
        return [self._checked(message) for message in written]

    def _refuse_misspelt_keys(self, document: Mapping) -> None:
        absent = {"system", "user", "messages", "tools"} - document.keys()
        for key in document:
            # Ignoring it would leave that text out of every request, and its edits unmeasured.
            stem = key.casefold().removesuffix("prompt").removesuffix("message").removesuffix("template")
            if match := nearest(stem.rstrip("_- ") or key, absent, cutoff=0.8):
                place = Place(self._path, document.line_of(key))
                raise UserError(f"the key '{key}' would be ignored", f"Did you mean '{match}'?", place)

    @staticmethod
    def _shorthand(document: Mapping, role: str) -> Mapping:
        message = Mapping(role=role, content=document[role])
        message.line = document.line_of(role)
        if document.block_lines and role in document.block_lines:
            message.block_lines = {"content": document.block_lines[role]}
        return message

    def _checked(self, message: object) -> Mapping:
        place = Place(self._path, getattr(message, "line", 1))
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

    def _compile_value(self, value: Any, line: int) -> Callable[[Values], Any]:
        if isinstance(value, Mapping):
            blocks = value.block_lines or {}
            fields = {
                key: self._compile(item, Place(self._path, blocks[key]))
                if key in blocks and isinstance(item, str)
                else self._compile_value(item, value.line_of(key) or line)
                for key, item in value.items()
            }
            return lambda values: {key: render(values) for key, render in fields.items()}
        if isinstance(value, list):
            items = [self._compile_value(item, line) for item in value]
            return lambda values: [render(values) for render in items]
        if not isinstance(value, str) or ("{" not in value and "}" not in value):
            return lambda _: value
        with self._faults_at(line):
            template = self._compile(value, Place(self._path, line))

        def render(values: Values) -> str:
            with self._faults_at(line):
                return template(values)

        return render

    @contextmanager
    def _faults_at(self, line: int) -> Iterator[None]:
        """Outside a `|` block, a string's line breaks are not the file's, so name the line it starts on."""
        try:
            yield
        except UserError as error:
            if error.place and error.place.path == self._path:
                raise UserError(error.problem, error.remedy, Place(self._path, line)) from error
            raise
