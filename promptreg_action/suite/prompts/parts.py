"""What every format of prompt is read into."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from promptreg_action.checks.cases import Case
from promptreg_action.errors import Place, UserError, nearest
from promptreg_action.suite.documents import plain_name
from promptreg_action.suite.passages import Passage
from promptreg_action.values import Doubtful

Message = dict[str, Any]


@dataclass
class Values:
    """This holds a case's variables, and notes which names a template asked for."""

    case: Case
    shared: Mapping[str, Any] = field(default_factory=dict)  # the suite's
    used: set[str] = field(default_factory=set)
    unknown: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.given = {**self.shared, **self.case.variables}

    def take(self, name: str) -> Any:
        """Give a variable's value, or raise KeyError. A spreadsheet's `First Name` serves for `firstName`."""
        key = name
        if name not in self.given:
            own = (own for own in self.given if own != "query" and plain_name(own) == plain_name(name))
            key = next(own, name)
        (self.used if key in self.given else self.unknown).add(key)
        if isinstance(value := self.given[key], Doubtful):
            raise value.error
        return value

    def take_all(self, names: Sequence[str]) -> dict[str, Any]:
        taken = {}
        for name in names:
            try:
                taken[name] = self.take(name)
            except KeyError:
                continue
        return taken

    @property
    def has_used_query(self) -> bool:
        case = self.case
        return bool(self.used & ({"query", case.query_name} if case.query_name else case.vars.keys()))

    def undefined(self, name: str, place: Place) -> UserError:
        match = nearest(name, self.given)
        hint = f"Did you mean '{match}'? Otherwise add" if match else "Add"
        as_query = "" if self.has_used_query else f" If it is the query, set `query_as: {name}`."
        return UserError(
            f"the variable '{name}' is undefined in case '{self.case.name}'",
            f"{hint} it to the `vars` of the case or the suite.{as_query} "
            f"This case has: {', '.join(self.given)}.",
            place,
        )


Template = Callable[[Values], str]
Compiler = Callable[[str, Place], Template]  # the place is that of the text's first line


class ModelHints(NamedTuple):
    """These are the model settings that a prompt's file holds, under OpenAI's names."""

    name: str | None = None
    params: Mapping[str, Any] = {}


class Part(NamedTuple):
    """A part renders some of a prompt's messages. One with no `role` gets it from its use of the query."""

    render: Callable[[Values], list[Message]]
    passages: Sequence[Passage] = ()
    is_whole: bool = False  # its own tool sends these messages and no more
    tools: Sequence[dict[str, Any]] = ()
    hints: ModelHints = ModelHints()
    tools_in_code: Sequence[str] = ()  # which the file only names


def text_part(compile_text: Compiler, text: str, start: Place) -> Part:
    template = compile_text(text, start)
    return Part(lambda values: [{"content": template(values)}], [Passage(start, text, keeps_its_lines=True)])


class PromptCode(Protocol):
    """This runs the repository's code that builds messages, at the prompt's revision."""

    def function(self, path: str, name: str) -> Callable[[dict[str, Any]], Any]: ...

    def command(self, command: str) -> Callable[[dict[str, Any]], Any]: ...

    def mcp_server(self, command: str) -> Callable[[], Any]: ...
