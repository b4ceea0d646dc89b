"""Reads a judge's reply. Anything but the agreed form is an error, and never a pass or a failure."""

import re
from typing import NamedTuple

from promptreg_action.checks.json_values import parse, unwrap
from promptreg_action.records import Answer, NoAnswer
from promptreg_action.text import clip

YES_OR_NO = ("yes", "no")
A_OR_B = ("a", "b", "tie")
_DECORATION = " \t*_`"
_HAS_PASS_KEY = re.compile(r'"(?:pass|[^"\n]*\\u[^"\n]*)"\s*:')  # JSON may spell a key with escapes


class Ruling(NamedTuple):
    choice: str | None  # None if there is none; `reason` then says why
    reason: str
    is_unreadable: bool = False


def _word(line: str) -> str:
    return line.strip().strip(_DECORATION).removesuffix(".").strip(_DECORATION).lower()


def read_ruling(reply: Answer | NoAnswer, choices: tuple[str, ...]) -> Ruling:
    if isinstance(reply, NoAnswer):
        return Ruling(None, f"the call to the judge failed: {reply.reason}")
    if reply.finish not in ("stop", "tool_calls"):
        problems = {
            "length": "the judge's reply was cut off; raise its token limit under `params`",
            "refused": "the judge refused to grade it",
            "too_long": "the request is too long for the judge",
        }
        return Ruling(None, problems[reply.finish], is_unreadable=True)
    text = unwrap(reply.text)
    *earlier, last = text.splitlines() or [""]
    reason = "\n".join(earlier).strip()
    if _word(last) in choices:
        return Ruling(_word(last), reason)
    for value, before in ((parse(text), ""), (parse(last), reason)) if choices == YES_OR_NO else ():
        if isinstance(value, dict) and isinstance(value.get("pass"), bool):
            return Ruling("yes" if value["pass"] else "no", str(value.get("reason") or before))
    wanted = "yes or no" if choices == YES_OR_NO else "A, B or tie"
    problem = f"the judge's reply does not end with a line that is {wanted}: '{clip(last, 80)}'"
    return Ruling(None, problem, is_unreadable=True)


def as_data(text: str) -> str:
    """Brackets any line that looks like our fence or like a ruling, which a judge might repeat."""
    lines, has_object = text.splitlines(), _HAS_PASS_KEY.search(text)
    if not (has_object or any(map(_could_mislead, lines))):
        return text
    return "\n".join(f"[{line}]" if has_object or _could_mislead(line) else line for line in lines)


def _could_mislead(line: str) -> bool:
    # The reader drops a fence or a reasoning block, so a ruling may also stand right beside one.
    parts = re.split(r"(?i)</\w+>|`{3,}(?:json\b)?", line)
    return "~~~" in line or any(_word(part) in (*YES_OR_NO, *A_OR_B) for part in parts)
