"""The deterministic checks, which turn an answer into an outcome."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from promptreg_action.answers.records import Answer, NoAnswer
from promptreg_action.phrase import Phrase
from promptreg_action.scoring.cases import Expectations

_NOT_JSON = object()
_REASONING = re.compile(r"<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
# Some chat templates open the block themselves, so that the answer holds only its end.
_OPENED_REASONING = re.compile(r"(?:(?!<think>).)*?^</think>", re.DOTALL | re.MULTILINE)
_FENCE = re.compile(r"(`{3,}|~{3,})(?:[ \t]*[\w+-]*[ \t]*\r?\n|(?i:json)\b)?(.*)\1", re.DOTALL)


class FailedCheck(NamedTuple):
    name: str
    reason: Phrase


@dataclass(frozen=True)
class Outcome:
    status: Literal["pass", "fail", "error"]
    answer: Answer | None = None
    failed: tuple[FailedCheck, ...] = ()
    error: str | None = None


def grade(answer: Answer | NoAnswer, expects: Expectations, *, strict_json: bool = False) -> Outcome:
    if isinstance(answer, NoAnswer):
        return Outcome("error", error=answer.reason)
    if answer.finish == "refused":
        return Outcome("fail", answer, (FailedCheck("refused", Phrase("the provider refused the request")),))
    bare = _unwrap(answer.text)
    failed = _failures(answer.text.strip() if strict_json else bare, expects)
    if failed and strict_json and not _failures(bare, expects):
        cause = "{} (a fence or reasoning block is the only fault, and strict_json is on)"
        failed = (FailedCheck(failed[0].name, Phrase(cause, failed[0].reason)), *failed[1:])
    return Outcome("fail" if failed else "pass", answer, failed)


def _unwrap(text: str) -> str:
    text = text.strip()
    if reasoning := _REASONING.match(text) or _OPENED_REASONING.match(text):
        text = text[reasoning.end() :].strip()
    fence = _FENCE.fullmatch(text)
    return fence[2].strip() if fence and f"\n{fence[1]}" not in fence[2] else text


def _failures(text: str, expects: Expectations) -> tuple[FailedCheck, ...]:
    value = _parse(text)
    reasons = ((name, check(text, value, expects)) for name, check in _CHECKS.items())
    return tuple(FailedCheck(name, reason) for name, reason in reasons if reason)


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return _NOT_JSON


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


def _show(value: Any) -> str:
    if isinstance(value, dict | list | bool | None):
        return json.dumps(value, ensure_ascii=False)
    return str(value)


def _any_of(values: Iterable[Any]) -> Phrase:
    return Phrase.join(" or ", map(_show, values))


def _leaves(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict | list):
            pending.extend(item.values() if isinstance(item, dict) else item)
        else:
            yield _show(item)


def _occurring(needles: tuple[str, ...], text: str, value: Any) -> list[str]:
    if not needles:
        return []
    parts = [] if isinstance(value, dict) else [text]
    if value is not _NOT_JSON:
        parts += _leaves(json.loads(text, parse_float=str))  # as written: 12.50 is not 12.5 to a pattern
    haystacks = list(map(_fold, parts))
    return [needle for needle in needles if any(_fold(needle) in haystack for haystack in haystacks)]


def _same_json(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_same_json(first[key], second[key]) for key in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_same_json, first, second))
    # To Python, True is 1.
    return bool(first == second) and isinstance(first, bool) == isinstance(second, bool)


def _matches(text: str, value: Any, expected: Any) -> bool:
    wanted = _fold(_show(expected).strip())
    if _fold(text) == wanted or (isinstance(value, str) and _fold(value.strip()) == wanted):
        return True
    return value is not _NOT_JSON and _same_json(
        value, _parse(expected) if isinstance(expected, str) else expected
    )


def _schema(text: str, value: Any, expects: Expectations) -> Phrase | None:
    if not expects.schema_keys:
        return None
    if not isinstance(value, dict):
        return Phrase("the answer is not a JSON object")
    missing = [key for key in expects.schema_keys if key not in value]
    return Phrase("no key {}", Phrase.join(", ", missing)) if missing else None


def _pattern(text: str, value: Any, expects: Expectations) -> Phrase | None:
    found = _occurring(expects.patterns, text, value)
    missing = [pattern for pattern in expects.patterns if pattern not in found]
    return Phrase("lacks {}", Phrase.join(", ", missing)) if missing else None


def _intent(text: str, value: Any, expects: Expectations) -> Phrase | None:
    if not expects.intents:
        return None
    wanted = _any_of(expects.intents)
    if not isinstance(value, dict):
        matched = any(_matches(text, value, intent) for intent in expects.intents)
        return None if matched else Phrase("expected {}", wanted)
    if "intent" not in value:
        return Phrase("expected {}, but the answer has no intent field", wanted)
    given = _show(value["intent"])
    return None if given in expects.intents else Phrase("expected {}, got {}", wanted, given)


def _guard(text: str, value: Any, expects: Expectations) -> Phrase | None:
    found = _occurring(expects.forbidden, text, value)
    return Phrase("contains {}", Phrase.join(", ", found)) if found else None


def _equals(text: str, value: Any, expects: Expectations) -> Phrase | None:
    if not expects.answers or any(_matches(text, value, expected) for expected in expects.answers):
        return None
    return Phrase("expected {}", _any_of(expects.answers))


_CHECKS: dict[str, Callable[[str, Any, Expectations], Phrase | None]] = {
    "schema": _schema,
    "pattern": _pattern,
    "intent": _intent,
    "guard": _guard,
    "equals": _equals,
}
