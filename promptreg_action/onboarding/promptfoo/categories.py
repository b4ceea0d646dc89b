"""Gives imported cases categories, since the verdict is per category and promptfoo has none."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from promptreg_action.onboarding.promptfoo.source import slug
from promptreg_action.onboarding.promptfoo.tests import Test
from promptreg_action.values import as_text, listed

_Candidate = tuple[str, Callable[[Test], Any]]  # where the names come from, and how to get one
OTHER = "other"
_GROUPING_KEY = re.compile("(?i).*(category|group|topic|type|kind|suite|area|feature|intent|tags?|scenario)")
_LEAD = re.compile(r"\[([^]]{2,30})\]|([^:|]{2,30}?)(?:[\s_-]*\d+)?(?::|\s[|\u2013\u2014-])\s")
_LABELS = ("equals", "contains", "icontains", "contains-all", "starts-with")


def categories_of(tests: Sequence[Test]) -> tuple[list[str], str | None]:
    """Give each test a category, and say where they come from. None means that all are in one category."""
    if any(named := [_name(test.metadata.get("category")) for test in tests]):
        return [name or _file(test) for name, test in zip(named, tests, strict=True)], "metadata.category"
    for origin, label_of in _candidates(tests):
        sizes = Counter(names := [_name(label_of(test)) for test in tests])
        groups = len(sizes.keys() - {""})
        is_file = label_of is _file
        if (
            groups >= 2
            and sizes[""] <= len(tests) / 3
            and (is_file or groups <= (len(tests) - sizes[""]) / 2)
        ):
            return [name or OTHER for name in names], origin
    return list(map(_file, tests)), None


def _candidates(tests: Sequence[Test]) -> Iterator[_Candidate]:
    yield from _fields(tests, "metadata", is_grouping=True)
    yield from _fields(tests, "vars", is_grouping=True)
    yield "the names of the test files", _file
    yield "the start of each description", _description_lead
    yield "the expected answers", _expected_label
    yield "the assertions' metrics", lambda test: next((a.get("metric") for a in _own(test)), None)
    yield from _fields(tests, "metadata", is_grouping=False)
    yield from _fields(tests, "vars", is_grouping=False)


def _fields(tests: Sequence[Test], part: str, *, is_grouping: bool) -> Iterator[_Candidate]:
    for key in dict.fromkeys(key for test in tests for key in getattr(test, part)):
        if bool(_GROUPING_KEY.fullmatch(key)) == is_grouping:
            yield f"{part}.{key}", partial(_value, part, key)


def _value(part: str, key: str, test: Test) -> Any:
    value = getattr(test, part).get(key)
    return None if isinstance(value, int | float) else value


def _name(value: Any) -> str:
    text = as_text(next(iter(listed(value)), None)) or ""
    return slug(text).replace("_", "-") if len(text) <= 60 else ""


def _file(test: Test) -> str:
    stem = posixpath.basename(test.place.path).split(".")[0]
    return "tests" if stem.startswith("promptfoo") else _name(stem) or "tests"


def _description_lead(test: Test) -> str | None:
    match = _LEAD.match(as_text(test.setting("description")) or "")
    return match and (match[1] or match[2])


def _own(test: Test) -> list[dict[str, Any]]:
    """List the assertions from last to first, since those of `defaultTest` come before the test's own."""
    return [each for each, _ in reversed(test.assertions) if isinstance(each, dict)]


def _expected_label(test: Test) -> Any:
    labels = [each.get("value") for each in _own(test) if each.get("type") in _LABELS]
    expected = (value for key, value in test.vars.items() if key.lower().startswith("expected"))
    return next(expected, None) or (labels[0] if len(labels) == 1 else None)
