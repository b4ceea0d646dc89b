"""Asks a model for cases that test an instruction, and reads what it writes."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from promptreg_action.checks.json_values import unwrap
from promptreg_action.suite.passages import words_of
from promptreg_action.text import clip
from promptreg_action.values import listed

CANDIDATES = 3
LONGEST_PROMPT_SHOWN = 20_000
LONGEST_LABEL = 40
CHECK_KEYS = ("expected", "expected_patterns", "must_not_contain")  # never one that runs code
_LEAD = re.compile(r"""(?i)^\s*(?:[-*]|\d+[.)])?\s*(?:\**(?:user|customer|query|message)[ \d]*:\**)?[\s"]*""")
_TASK = """\
You write test cases for an assistant. This is its prompt:

<prompt>
{prompt}
</prompt>

No test covers this instruction yet:

<instruction>
{instruction}
</instruction>

Write {number} different messages that a user could send, where the assistant would answer differently if \
that instruction were deleted. Reply with one JSON object on each line, and nothing else. Its keys:

- "query": the user's message
- "category": one or two words for the topic{categories}
{variables}- at least one check that the right answer passes, however it is worded:
  - "expected": the whole answer, if that is a single label or number
  - "expected_patterns": a list of words that the answer must contain
  - "must_not_contain": a list of words that it must not contain
{judge}"""


def task(
    instruction: str, prompt: str, categories: Sequence[str], variables: Sequence[str], *, has_judge: bool
) -> str:
    return _TASK.format(
        prompt=clip(prompt, LONGEST_PROMPT_SHOWN),
        instruction=instruction,
        number=CANDIDATES,
        categories=f", such as {', '.join(categories[:20])}" if categories else "",
        variables=f'- "vars": an object with a text for each of {", ".join(variables)}\n' * bool(variables),
        judge='  - "judge": only if no words could tell, one sentence that is true of a right answer\n'
        * has_judge,
    )


def candidates_in(reply: str, variables: dict[str, Any], *, has_judge: bool) -> list[dict[str, Any]]:
    """Give `variables` holds a value for each that the model leaves out.

    A small model may write queries alone.
    """
    lines = (_LEAD.sub("", line).strip().rstrip('"') for line in unwrap(reply).splitlines())
    written = list(_objects(reply)) or [{"query": line} for line in lines if not line.endswith(":")]
    found: dict[str, dict[str, Any]] = {}
    for each in written:
        if not (query := _text(each.get("query"))) or not words_of(query):
            continue
        own = each["vars"] if isinstance(each.get("vars"), dict) else {}
        criterion = _text(each.get("judge")) if has_judge else ""
        case: dict[str, Any] = {
            "category": "_".join(words_of(_text(each.get("category")))[:3]),
            "query": query,
            "vars": {name: _text(own.get(name)) or usual for name, usual in variables.items()},
            "expected": _text(each.get("expected")),
            **{key: list(filter(None, map(_text, listed(each.get(key))))) for key in CHECK_KEYS[1:]},
        }
        if criterion and not any(case[key] for key in CHECK_KEYS):
            case["checks"] = [{"judge": criterion}]
        found.setdefault(query, {key: value for key, value in case.items() if value})
    return list(found.values())[:CANDIDATES]


def _objects(reply: str) -> Iterator[dict[str, Any]]:
    for opening in re.finditer(r'\{\s*"', reply[:50_000]):
        with suppress(ValueError, RecursionError):
            value = json.JSONDecoder().raw_decode(reply, opening.start())[0]
            yield from [value] if "query" in value else []


def _text(value: object) -> str:
    """A model may not name a file to send."""
    is_text = isinstance(value, str | int | float) and not isinstance(value, bool)
    text = str(value).encode(errors="replace").decode().strip() if is_text else ""
    return "" if text.startswith("file://") else text


def check_from_answers(instruction: str, query: str, kept: str, removed: str) -> dict[str, Any]:
    """Make a check that tells the answers with and without the instruction apart, in its own words."""
    kept, own = unwrap(kept), set(words_of(instruction))
    before, after = words_of(kept), set(words_of(removed))
    if before and own.issuperset(before) and len(kept) <= LONGEST_LABEL and set(before) != after:
        return {"expected": kept}
    telling = sorted(
        (w for w in own.difference(words_of(query)) if len(w) > 3 or w.isdigit()), key=lambda w: (-len(w), w)
    )
    if needed := [word for word in telling if word in before and word not in after]:
        return {"expected_patterns": needed[:1]}
    return (
        {"must_not_contain": banned[:1]}
        if (banned := [w for w in telling if w in after - set(before)])
        else {}
    )
