"""Reads checks: a case's short keys, such as `expected`, and the entries of `checks`."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic import ValidationError

from promptreg_action.change.paths import join_inside
from promptreg_action.checks.base import SEE_DOCS, Check, InvalidCheck
from promptreg_action.checks.judged import JudgedCheck
from promptreg_action.checks.registry import CHECKS, SHORT_KEYS, check_class
from promptreg_action.errors import Complain, suggest
from promptreg_action.suite.documents import parse_yaml
from promptreg_action.suite.files import Files
from promptreg_action.values import listed

_SWITCHES = ("expected_clarification", "expected_refusal")


class CheckReader:
    """This turns written checks into `Check` objects, and says what is wrong with them."""

    def __init__(self, files: Files, folder: str) -> None:
        """Paths are relative to `folder`, the config's."""
        self._files, self._folder = files, folder

    def short_keys(self, case: dict[str, Any], complain_at: Callable[[str], Complain]) -> list[Check]:
        return [
            self._check(check_class(key), {key: case[key]}, complain_at(key))
            for key in SHORT_KEYS
            if key in case and not _is_left_out(key, case[key])
        ]

    def entries(self, written: Any, complain: Complain) -> list[Check]:
        return [self._entry(entry, complain) for entry in listed(written)]

    def _entry(self, entry: Any, complain: Complain) -> Check:
        kind = _kind_of(entry, complain)
        if "transform" in entry:
            return self._transformed(entry, complain)
        own = _keys_of(kind)
        if "path" not in entry or "path" in own:
            return self._check(kind, entry, complain)
        from promptreg_action.checks.json_path import JsonPath

        # Another check beside `path` is applied to what that selects.
        inner = {key: value for key, value in entry.items() if key in own and key != "not"}
        outer = {key: value for key, value in entry.items() if key not in inner or key == "raw"}
        path, check = self._check(JsonPath, outer, complain), self._check(kind, inner, complain)
        if check.functions or kind.key in ("called", "expected_calls", *_SWITCHES):
            raise complain(f"has `path` and `{kind.key}` in one check", "Start each with its own dash.")
        assert isinstance(path, JsonPath)
        return path.applying(check)

    def _transformed(self, entry: dict[str, Any], complain: Complain) -> Check:
        from promptreg_action.checks.transform import Transformed

        inner = self._entry({key: value for key, value in entry.items() if key != Transformed.key}, complain)
        if isinstance(inner, JudgedCheck):
            raise complain(f"has a `transform` on a `{inner.key}` check", "Use `path` to judge a part.")
        steps = []
        for written in listed(entry[Transformed.key]):
            kind = check_class("python" if re.fullmatch(r"\S+\.py(:\w+)?", str(written)) else "javascript")
            steps.append(self._check(kind, {kind.key: written}, complain))
        return Transformed.model_construct(value=tuple(steps), inner=inner)

    def _check(self, kind: type[Check], entry: dict[str, Any], complain: Complain) -> Check:
        options = [key for key in _keys_of(kind) if key != kind.key]
        for key in entry:
            if key not in (kind.key, *options):
                remedy = suggest(key, options) if options else "It takes none."
                raise complain(f"has the unknown option '{key}' in a `{kind.key}` check", remedy)
        try:
            fields = {"value" if key == kind.key else key: value for key, value in entry.items()}
            return kind.model_validate(fields, context=self)
        except InvalidCheck as invalid:
            article = "an" if kind.key[0] in "aeiou" else "a"
            raise complain(f"has {article} `{kind.key}` check {invalid.problem}", invalid.remedy) from None
        except ValidationError as error:  # the other fields have validators of their own
            raise complain(
                f"has a `{error.errors()[0]['loc'][0]}` that is not true or false", SEE_DOCS
            ) from None

    def document(self, written: str) -> Any:
        return parse_yaml(self._files.text(path := self.existing(written)), path)

    def function(self, name: str) -> str:
        written, _, function = name.rpartition(":")
        if not (written.endswith(".py") and function.isidentifier() and join_inside(self._folder, written)):
            remedy = "Write path/to/file.py:function, inside the repository."
            raise InvalidCheck(f"that names no function: '{name}'", remedy)
        self.existing(written)
        return name

    def existing(self, written: str) -> str:
        if (path := join_inside(self._folder, written)) is None:
            raise InvalidCheck("whose file is outside the repository")
        if not self._files.snapshot.exists(path):
            missing = self._files.missing(path, None)
            raise InvalidCheck(f"whose file {missing.problem}", missing.remedy)
        return path


def _is_left_out(key: str, value: Any) -> bool:
    """Say whether the value is like an empty cell. `expected_calls: []` and `expected: false` are not."""
    return not value if key in _SWITCHES else value is None or (value == [] and key != "expected_calls")


def _kind_of(entry: Any, complain: Complain) -> type[Check]:
    keys = list(entry) if isinstance(entry, dict) else [str(entry)]
    kinds = [key for key in keys if key in CHECKS and isinstance(entry, dict)]
    kinds = [key for key in kinds if key != "path"] or kinds
    if len(kinds) > 1:
        raise complain(f"has `{kinds[0]}` and `{kinds[1]}` in one check", "Start each with its own dash.")
    if not kinds:
        word = next((key for key in keys if key != "not"), "not")
        raise complain(f"has the unknown check '{word}'", f"{suggest(word, CHECKS)} {SEE_DOCS}")
    return check_class(kinds[0])


@cache
def _keys_of(kind: type[Check]) -> list[str]:
    fields = ((name, field) for name, field in kind.model_fields.items() if name != "turn")
    return [kind.key if name == "value" else field.alias or name for name, field in fields]
