"""Compares what an application really sent its models in two runs."""

import json
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, NamedTuple

from promptreg_action.engine.traces.divergence import short_diff
from promptreg_action.records import Step

LONGEST_SHOWN = 200
_STANDING = ("system", "developer")


class RequestChange(NamedTuple):
    """This is one difference between the requests that two runs sent."""

    part: str  # in our own words
    before: str
    after: str


def request_changes(first: Sequence[Step], second: Sequence[Step]) -> list[RequestChange]:
    """List the differences, without those that merely follow from an earlier reply that differed."""
    if not (first and second):
        return []
    old, new = ([s for s in steps if s.proxy and s.kind == "model"] for steps in (first, second))
    # Calls that are made at the same time arrive in any order.
    sent_before, sent_after = ([step.args for step in steps] for steps in (old, new))
    pairs = zip(
        (s for s in old if s.args not in sent_after),
        (s for s in new if s.args not in sent_before),
        strict=False,
    )
    found: dict[RequestChange, None] = {}
    has_diverged = False
    for one, other in pairs:
        before, after = _parts(one.args), _parts(other.args)
        # After other replies, it may be another agent's turn altogether.
        if has_diverged and _likeness(before, after) < 0.5:
            break
        for part in dict.fromkeys([*before, *after]):
            if not (has_diverged and part in ("user message", "assistant message", "tool message")):
                found |= dict.fromkeys(_changes(part, before.get(part, []), after.get(part, [])))
        has_diverged |= one.response != other.response
    return list(found)


def _parts(request: dict[str, Any]) -> dict[str, list[str]]:
    parts: dict[str, list[str]] = {}
    for message in request["messages"]:
        role = "system" if message["role"] in _STANDING else message["role"]
        name = f"{role if role in ('system', 'assistant', 'tool') else 'user'} message"
        parts.setdefault(name, []).extend(message["content"].splitlines())
    parts["tools"] = [json.dumps(tool, ensure_ascii=False) for tool in request["tools"]]
    parts["settings"] = [f"{k}: {json.dumps(v, ensure_ascii=False)}" for k, v in request["settings"].items()]
    return parts


def _likeness(*requests: dict[str, list[str]]) -> float:
    first, second = (" ".join(each.get("system message", ())).split() for each in requests)
    return SequenceMatcher(None, first, second).quick_ratio()


def _changes(part: str, old: list[str], new: list[str]) -> Iterator[RequestChange]:
    for kind, i, j, k, m in SequenceMatcher(None, old, new).get_opcodes() if old != new else ():
        for lines in zip_longest(old[i:j], new[k:m], fillvalue="") if kind != "equal" else ():
            if any(lines):
                yield RequestChange(part, *short_diff(*lines, longest=LONGEST_SHOWN))
