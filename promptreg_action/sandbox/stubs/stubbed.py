"""Fits a suite's stubs to one revision's source."""

import codecs
import json
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.errors import UserError, suggest
from promptreg_action.sandbox.stubs import in_python, in_scripts
from promptreg_action.sandbox.stubs.functions import Function, edited
from promptreg_action.suite.app_settings import STUB_NAME
from promptreg_action.suite.config import Origin
from promptreg_action.suite.prompts.literals import is_program


class Stub(NamedTuple):
    """A stub is a function's address, and the result that it gives in place of running."""

    name: str  # as the config has it
    path: str
    function: str
    result: Any


@lru_cache(maxsize=256)
def parsed(path: str, source: bytes) -> list[Function] | None:
    """List a file's functions. Returns None if its source cannot be parsed."""
    with suppress(SyntaxError, ValueError, RecursionError):
        return (
            in_python.functions_in(source) if path.endswith(".py") else in_scripts.functions_in(path, source)
        )
    return None


class Stubbed:
    """This is one revision's source with the suite's stubs applied."""

    def __init__(self, snapshot: Snapshot, origin: Origin, results: Mapping[str, Any]) -> None:
        self.snapshot, self._origin, self.stubs = snapshot, origin, list[Stub]()
        for name, result in results.items():
            if match := STUB_NAME.fullmatch(name):  # the other side may be a prompt, whose stubs name tools
                path = origin.path(match[1], "stubs")
                self.stubs.append(Stub(name, snapshot.resolve(path) or path, match[2], result))

    def _error(self, problem: str, remedy: str) -> UserError:
        return UserError(problem, remedy, self._origin.place("stubs"))

    def _source(self, path: str) -> bytes:
        return (self.snapshot.read(path) or b"").removeprefix(codecs.BOM_UTF8)

    def functions(self, path: str) -> list[Function]:
        return parsed(path, self._source(path)) or []

    def function_of(self, stub: Stub) -> Function | None:
        """Find the stub's function. Raises UserError if several have its name."""
        found = [each for each in self.functions(stub.path) if each.answers_to(stub.function)]
        if len(found) > 1:
            choices = ", ".join(f"{'.' * ('.' not in f.names[0])}{f.names[0]} (line {f.line})" for f in found)
            problem = f"the stub '{stub.name}' fits several functions ({self.snapshot.label}): {choices}"
            is_distinct = len({each.names[0] for each in found}) == len(found)
            remedy = (
                "Name one of them as it is written here."
                if is_distinct
                else "Stub their caller, or rename one."
            )
            raise self._error(problem, remedy)
        return found[0] if found else None

    @cached_property
    def applied(self) -> dict[str, tuple[Stub, Function]]:
        """Give the stubs that this revision has a function for, by name."""
        return {stub.name: (stub, found) for stub in self.stubs if (found := self.function_of(stub))}

    def require(self, names: Mapping[str, Any]) -> None:
        """Raise UserError unless each of these stubs has its function."""
        for stub in (each for each in self.stubs if each.name in names and each.name not in self.applied):
            self._require_parsing(stub)
            if self.snapshot.read(stub.path) is None:
                problem = (
                    f"the stub '{stub.name}' names {stub.path}, which is not there ({self.snapshot.label})"
                )
                raise self._error(problem, "Give its path from the config's folder. Git must know the file.")
            known = [each.names[0] for each in self.functions(stub.path)]
            problem = (
                f"the stub '{stub.name}' fits no function that {stub.path} defines, so the real one could run"
            )
            raise self._error(
                problem, suggest(stub.function, known) if known else "Name the file that defines it."
            )

    def _require_parsing(self, stub: Stub) -> None:
        if parsed(stub.path, self._source(stub.path)) is None:
            reader = "Python {}.{}".format(*sys.version_info) if stub.path.endswith(".py") else "promptreg"
            label = self.snapshot.label
            problem = f"the stub '{stub.name}' cannot apply: {reader} cannot parse that file ({label})"
            raise self._error(
                problem, "Correct the file, or stub a function in another one. It must be in UTF-8."
            )

    def files(self) -> dict[str, bytes]:
        """Give the files with their stubs in place. Raises UserError."""
        for stub in self.stubs:
            self._require_parsing(stub)
        # Of two names for one function the later counts, and that is the candidate's.
        by_place = {(stub.path, function.span): (stub, function) for stub, function in self.applied.values()}
        edits: dict[str, list[Any]] = {}
        for stub, function in by_place.values():
            if not any(s.path == stub.path and function.is_inside(f) for s, f in by_place.values()):
                edits.setdefault(stub.path, []).extend(function.stub(stub.name, json.dumps(stub.result)))
        return {path: edited(self._source(path), own) for path, own in edits.items()}

    def _unstubbed(self, path: str) -> Iterator[Function]:
        stubbed = [function for stub, function in self.applied.values() if stub.path == path]
        return (
            f for f in self.functions(path) if not any(f is each or f.is_inside(each) for each in stubbed)
        )

    def check_against(self, other: "Stubbed") -> None:
        """Raise UserError if a function that this side lacks may only have another name or file here."""
        for stub in (each for each in self.stubs if each.name not in self.applied):
            for path, function in self._successors(stub, other):
                problem = (
                    f"the stub '{stub.name}' fits nothing at {self.snapshot.label}, "
                    f"where {function.names[0]} in {path} has no stub. "
                    "If that is the same function, renamed or moved, it would run for real"
                )
                remedy = (
                    "If it is, give it a stub: before the change, commit that stub by itself. "
                    "If it is not, add the one function and remove the other in separate commits."
                )
                raise self._error(problem, remedy)

    def _successors(self, stub: Stub, other: "Stubbed") -> Iterator[tuple[str, Function]]:
        own, theirs = self.snapshot, other.snapshot
        changed = filter(is_program, sorted(own.entries.differing(theirs.entries)))
        name = stub.function.rpartition(".")[2]
        moved_to = (
            path for path in changed if re.search(rf"\b{re.escape(name)}\b".encode(), self._source(path))
        )
        for path in dict.fromkeys([stub.path, *moved_to]):
            known = {each for function in other.functions(path) for each in function.names}
            for function in (each for each in self._unstubbed(path) if known.isdisjoint(each.names[:1])):
                if path == stub.path or function.answers_to(name):
                    yield path, function

    def covers(self, tool: str) -> bool:
        """Say whether a tool, by the name that a model calls it, is one of the stubbed functions."""
        functions = (function for _, function in self.applied.values())
        names = (part for f in functions for name in (*f.names, *f.labels) for part in name.split(".")[-1:])
        return _letters(tool) in map(_letters, names)


def _letters(name: str) -> str:
    return re.sub("[_-]", "", name).lower()
