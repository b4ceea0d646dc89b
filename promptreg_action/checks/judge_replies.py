"""Reads a judge's reply. A reply that has no single reading is an error, and never a pass or a failure."""

import re
from typing import NamedTuple

from promptreg_action.checks.json_values import parse, unwrap
from promptreg_action.records import Answer, NoAnswer
from promptreg_action.text import clip

YES_OR_NO = ("yes", "no")
A_OR_B = ("a", "b", "tie")
_DECORATION = " \t*_`"
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[.!?]\*\*)\s+")
_VERDICT = re.compile(
    r"""(?ix) (?:(?:so|therefore|thus|overall),?\s+)?
    (?:(?:(?:my|the|final|overall|better|best|preferred)\s+)*
       (?:verdict|answer|ruling|judge?ment|decision|conclusion|result|grade|winner|choice|response|option)
       (?:\s+is:?|\s*[:=\u2013\u2014-])\s*)?
    (?:it(?:\s+is|'s)\s+a\s+(?=tie)|(?:answer|response|option)\s+(?=[ab]\b))?
    (?P<choice>yes|no|a|b|tie) (?:(?<=[ab])\s+is\s+better)? [.!]?"""
)
_HAS_PASS_KEY = re.compile(r'"(?:pass|[^"\n]*\\u[^"\n]*)"\s*:')  # JSON may spell a key with escapes


class Ruling(NamedTuple):
    """A ruling is the choice and the reason that were read from a judge's reply."""

    choice: str | None  # None if there is none; `reason` then says why
    reason: str
    is_unreadable: bool = False


def _word(line: str) -> str:
    return line.strip().strip(_DECORATION).removesuffix(".").strip(_DECORATION).lower()


def read_ruling(reply: Answer | NoAnswer, choices: tuple[str, ...], shown: str = "") -> Ruling:
    """`shown` is the text that was judged. A judge that repeats a line of it has given no ruling."""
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
    if choice := _only_reading(text, choices, shown):
        return Ruling(choice, "" if _verdict_in(text, choices) else reason or text)
    wanted = "yes or no" if choices == YES_OR_NO else "A, B or tie"
    problem = f"the judge's reply does not end with a line that is {wanted}: '{clip(last, 80)}'"
    return Ruling(None, problem, is_unreadable=True)


def _only_reading(text: str, choices: tuple[str, ...], shown: str) -> str | None:
    """Read a verdict that has a label or a heading, or that is the reply's first or last sentence."""
    shown = _letters(shown)
    lines = [line for line in text.splitlines() if line.strip()]
    sentences = [(part, line) for line in lines for part in _SENTENCE_BREAK.split(line) if part.strip()]
    readings = [_verdict_in(part, choices) for part, _ in sentences]
    if len(found := set(filter(None, readings))) != 1:
        return None
    (choice,) = found
    for position in (-1, 0):
        (sentence, line), before = (
            sentences[position],
            sentences[position - 1][0] if position and sentences[1:] else "",
        )
        if not readings[position] or _letters(line) in shown or line.strip().startswith("["):
            continue
        if position and (not before.rstrip(_DECORATION).endswith("?") or _word(sentence) not in choices):
            return choice
        others = "|".join(
            each for each in (*choices, "but", "however", "wait", "actually") if each not in (choice, "a")
        )
        if not position and not re.search(rf"(?i)\b(?:{others})\b", text):
            return choice
    return None


def _letters(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+", text.casefold()), ""])


def _verdict_in(sentence: str, choices: tuple[str, ...]) -> str | None:
    match = _VERDICT.fullmatch(re.sub(r"[*_`#]", "", sentence).strip())
    word = match and match["choice"].lower()
    return word if word in choices else None


def as_data(text: str) -> str:
    """Bracket any line that looks like our fence or like a ruling, which a judge might repeat."""
    lines, has_object = text.splitlines(), _HAS_PASS_KEY.search(text)
    if not (has_object or any(map(_could_mislead, lines))):
        return text
    return "\n".join(f"[{line}]" if has_object or _could_mislead(line) else line for line in lines)


def _could_mislead(line: str) -> bool:
    # The reader drops a fence or a reasoning block, so a ruling may also stand right beside one.
    parts = re.split(r"(?i)</\w+>|`{3,}(?:json\b)?", line)
    return "~~~" in line or any(_word(part) in (*YES_OR_NO, *A_OR_B) for part in parts)
