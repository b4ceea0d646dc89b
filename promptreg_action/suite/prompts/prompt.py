"""Loads a prompt from its sources, and renders it into the messages for a case."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from promptreg_action.checks.cases import Case
from promptreg_action.errors import Place, UserError, at
from promptreg_action.suite.attachments import is_attachment
from promptreg_action.suite.config import Origin
from promptreg_action.suite.conversations import read_tools
from promptreg_action.suite.files import Files
from promptreg_action.suite.passages import Passage
from promptreg_action.suite.prompts.formats import load_part
from promptreg_action.suite.prompts.literals import is_program
from promptreg_action.suite.prompts.parts import Message, ModelHints, PromptCode, Values
from promptreg_action.suite.prompts.sources import Source
from promptreg_action.suite.settings import VariantSettings


class Prompt:
    """A prompt is one or more parts, which together give a case's messages."""

    def __init__(
        self,
        files: Files,
        sources: Sequence[Source],
        settings: VariantSettings,
        origin: Origin,
        code: PromptCode,
    ) -> None:
        self._files, self._sources, self._shared = files, sources, settings.vars
        self._parts = [load_part(files, source, settings, origin, code) for source in sources]
        self._server, self._origin = settings.tools and code.mcp_server(settings.tools.mcp), origin
        self._own_tools = [tool for part in self._parts for tool in part.tools]
        if self._server and "tools" in settings.model.params:
            remedy = "Move those tools into the prompt's file, or remove them."
            raise UserError(
                "the model's `params` have `tools`, which would replace the server's",
                remedy,
                origin.place("tools"),
            )
        self.hints = ModelHints(
            next((part.hints.name for part in self._parts if part.hints.name), None),
            {key: value for part in self._parts for key, value in part.hints.params.items()},
        )
        named = [name for part in self._parts for name in part.tools_in_code]
        if named and not (self._own_tools or self._server or "tools" in settings.model.params):
            raise UserError(
                f"the prompt names the tool '{named[0]}', which is defined in code",
                "Give its definition under the model's `params: {tools: [...]}`.",
                Place(sources[0].path),
            )

    @cached_property
    def tools(self) -> list[dict[str, Any]]:
        """An MCP server is started only when its tools are first needed."""
        if not self._server:
            return self._own_tools
        offered = read_tools(self._server()["tools"], at(self._origin.place("tools", "mcp"), "the server"))
        return [*self._own_tools, *offered]

    def render(self, case: Case) -> list[Message]:
        messages: list[Message] = []
        whole = Values(case, self._shared)
        for source, part in zip(self._sources, self._parts, strict=True):
            values = whole if len(self._parts) == 1 else Values(case, self._shared)
            messages += _with_roles(part.render(values), source, values)
            whole.used |= values.used
            whole.unknown |= values.unknown
        if self._lacks_query(messages, whole):
            messages.append({"role": "user", "content": case.query})
        if case.history and "history" not in whole.used:
            questions = (n for n, message in enumerate(messages) if message["role"] == "user")
            last = max(questions, default=len(messages))
            messages[last:last] = case.history
        return _with_instructions(messages, self._server()["instructions"]) if self._server else messages

    def _lacks_query(self, messages: list[Message], values: Values) -> bool:
        case, is_whole = values.case, any(part.is_whole for part in self._parts)
        has_user = any(message["role"] == "user" for message in messages)
        if values.has_used_query and messages and (has_user or is_whole or not case.query_name):
            return False
        # Every case would get the file's sample, or an empty space, in place of its own input.
        is_unfilled = is_whole and values.unknown
        ends_with_vars = has_user and messages[-1]["role"] == "user" and values.used & case.vars.keys()
        if ends_with_vars and not is_unfilled:
            return False
        if not case.query_name or is_unfilled:
            names = sorted(values.unknown)
            raise UserError(
                f"the prompt never uses the {'query' if case.query_name else 'vars'} of case '{case.name}'",
                f"Say which of {', '.join(names)} is the query: `query_as: NAME`. "
                "If none is, give each a value under `vars`."
                if names
                else "Use them in the prompt, or give the case a `query`.",
                Place(self._sources[0].path),
            )
        return True

    @cached_property
    def passages(self) -> list[Passage]:
        """List its texts, less whatever else their files hold.

        This is complete once the cases are rendered.
        """
        own = {source.path for source in self._sources}
        included = (
            Passage(Place(path, 1), self._files.text(path), keeps_its_lines=True)
            for path in sorted(self._files.opened - own)
            if self._files.snapshot.exists(path) and not (is_program(path) or is_attachment(f"file://{path}"))
        )
        return [*(passage for part in self._parts for passage in part.passages), *included]


def _with_instructions(messages: list[Message], text: str) -> list[Message]:
    """Add a server's instructions to the system message, as MCP clients do."""
    first = messages[0]
    if text and first["role"] == "system" and isinstance(first["content"], str):
        return [{**first, "content": f"{first['content'].rstrip()}\n\n{text}"}, *messages[1:]]
    return [{"role": "system", "content": text}, *messages] if text else messages


def _with_roles(messages: list[Message], source: Source, values: Values) -> list[Message]:
    role = source.role or ("user" if values.has_used_query else "system")
    return [
        message if "role" in message else {"role": role, **message}
        for message in messages
        if "role" in message or role == "user" or message["content"].strip()
    ]
