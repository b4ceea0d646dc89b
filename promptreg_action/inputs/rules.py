"""Reads the entries of `checks`, in a case or in a suite."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from promptreg_action.errors import Place, UserError, suggest
from promptreg_action.inputs.documents import as_text, parse_yaml, plain
from promptreg_action.inputs.files import Files
from promptreg_action.scoring.cases import Rule
from promptreg_action.scoring.rules import draft_of, path_steps
from promptreg_action.snapshots.paths import join_inside

_TEXTS = ("any_of", "all_of", "starts_with", "ends_with", "exactly")
_OPTIONS = {
    "regex": ("raw",),
    **dict.fromkeys(_TEXTS, ("case_sensitive", "raw")),
    "near": ("edits", "raw"),
    "length": ("raw",),
    "words": ("raw",),
    "json_schema": ("raw",),
    "contains_json": ("loose", "raw"),
    "path": ("equals", "one_of", "tolerance", "raw"),
    "called": ("times",),
    "python": (),
}
_SEE_DOCS = "docs/golden-sets.md shows each check."
# Makes the error for a problem and its remedy, naming the case or suite and the line.
Complain = Callable[[str, str], UserError]


def listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class RuleReader:
    def __init__(self, files: Files, folder: str) -> None:
        """Paths are relative to `folder`, the config's."""
        self._files, self._folder = files, folder
        self._sound_schemas: set[str] = set()

    def rules(self, written: Any, complain: Complain) -> tuple[Rule, ...]:
        return tuple(self._rule(entry, complain) for entry in listed(written))

    def _rule(self, entry: Any, complain: Complain) -> Rule:
        keys = list(entry) if isinstance(entry, dict) else [str(entry)]
        kinds = [key for key in keys if key in _OPTIONS and isinstance(entry, dict)]
        if len(kinds) > 1:
            raise complain(f"has `{kinds[0]}` and `{kinds[1]}` in one check", "Start each with its own dash.")
        if not kinds:
            word = next((key for key in keys if key != "not"), "not")
            raise complain(f"has the unknown check '{word}'", f"{suggest(word, _OPTIONS)} {_SEE_DOCS}")
        kind, allowed = kinds[0], ("not", *_OPTIONS[kinds[0]])
        for key in keys:
            if key not in (kind, *allowed):
                raise complain(f"has the unknown option '{key}' in a `{kind}` check", suggest(key, allowed))
            if key in ("not", "case_sensitive", "loose", "raw") and not isinstance(entry[key], bool):
                raise complain(f"has a `{key}` that is not true or false", _SEE_DOCS)

        def fault(problem: str, remedy: str = _SEE_DOCS) -> UserError:
            return complain(f"has a `{kind}` check {problem}", remedy)

        options = {key: plain(entry[key]) for key in _OPTIONS[kind] if key in entry}
        return Rule(kind, self._value(kind, entry[kind], options, fault), options, entry.get("not", False))

    def _value(self, kind: str, value: Any, options: dict[str, Any], fault: Callable[..., UserError]) -> Any:
        if kind in ("length", "words"):
            return _range(value, fault, f"{kind}: {{max: 200}}")
        if kind == "near" and not (_is_number(options.get("edits")) and options["edits"] >= 0):
            raise fault("without a number of `edits`", "Write it as {near: text, edits: 2}.")
        if "times" in options:
            times = options["times"]
            options["times"] = _range(
                {"min": times, "max": times} if _is_number(times) else times, fault, "times: 1"
            )
        if kind in ("json_schema", "contains_json"):
            return {} if value is True else self._schema(value, fault)
        texts = list(map(as_text, listed(value) if kind in (*_TEXTS, "called") else [value]))
        if not (texts and all(texts)) and (kind, texts) != ("exactly", [""]):
            raise fault("that is empty or not text", "Put quotes round it.")
        text = str(texts[0])
        if kind == "regex":
            try:
                re.compile(text)
            except (re.error, OverflowError, RecursionError) as error:
                raise fault(f"that is invalid: {error}", "Write it in Python's syntax.") from error
            if "\b" in text:
                raise fault("with a backspace in it", "Between double quotes, write \\b as \\\\b.")
        elif kind == "path":
            _check_path(text, options, fault)
        elif kind == "python":
            return self.function(text, fault)
        return text if kind in ("regex", "path", "near") else tuple(texts)

    def function(self, name: str, fault: Complain) -> str:
        written, _, function = name.rpartition(":")
        path = join_inside(self._folder, written)
        if not (written.endswith(".py") and function.isidentifier() and path):
            raise fault(
                f"that names no function: '{name}'", "Write path/to/file.py:function, inside the repository."
            )
        if not self._files.snapshot.exists(path):
            missing = self._files.missing(path, None)
            raise fault(f"whose file {missing.problem}", missing.remedy)
        return name

    def _schema(self, value: Any, fault: Callable[..., UserError]) -> Any:
        if isinstance(value, str):
            if (path := join_inside(self._folder, value)) is None:
                raise fault("whose file is outside the repository")
            value = parse_yaml(self._files.text(path, fault("").place), path)
        if not isinstance(value, dict):
            raise fault("that is neither a schema nor the path of one")
        schema = plain(value)
        if repr(schema) not in self._sound_schemas:
            check_schema(schema, lambda problem: fault(f"that is invalid: {problem}"))
            self._sound_schemas.add(repr(schema))
        return schema


def _range(value: Any, fault: Complain, example: str) -> dict[str, int]:
    is_range = isinstance(value, dict) and value and value.keys() <= {"min", "max"}
    if not (is_range and all(_is_number(end) and end >= 0 and end % 1 == 0 for end in value.values())):
        raise fault("without whole numbers for `min` or `max`", f"Write it as {example}.")
    return {end: int(number) for end, number in value.items()}


def check_schema(schema: Any, fault: Callable[[str], UserError]) -> None:
    import jsonschema

    try:
        draft_of(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        raise fault(f"at {error.json_path}, {error.message}") from error
    except (ValueError, AttributeError, TypeError) as error:  # from looking up the draft
        raise fault("`$schema` is not the address of a draft") from error


def _check_path(path: str, options: dict[str, Any], fault: Callable[..., UserError]) -> None:
    if path_steps(path) is None:
        raise fault(
            f"that cannot be followed: '{path}'", "Use keys and indexes alone, as in $.items[0].name."
        )
    if "one_of" in options and (
        "equals" in options or not (isinstance(options["one_of"], list) and options["one_of"])
    ):
        raise fault("whose `one_of` is not a list of values, or comes with `equals`")
    if "tolerance" in options and not (
        all(_is_number(options.get(key)) for key in ("equals", "tolerance")) and options["tolerance"] >= 0
    ):
        raise fault(
            "whose `tolerance` lacks a number to be near", "Give numbers for `equals` and `tolerance`."
        )


def at(place: Place, subject: str) -> Complain:
    return lambda problem, remedy: UserError(f"{subject} {problem}", remedy, place)
