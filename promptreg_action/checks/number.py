"""`number`: the last number in the answer has a given value."""

import re
from collections import deque
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, NamedTuple

from pydantic import PlainValidator

from promptreg_action.checks.base import Condition, InvalidCheck, Observation, is_number
from promptreg_action.checks.json_values import show
from promptreg_action.checks.replies import Reply
from promptreg_action.checks.text_rules import plain_typography
from promptreg_action.phrase import Phrase

MOST_DIGITS = 200
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_EM_DASH = "\u2014"  # never a minus sign
_LATEX = {"{,}": ",", "\\,": " ", "\\$": "$"}
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
# Digits with all that could belong to them. `_FORMS` then says which number that is, if any.
_CANDIDATE = re.compile(
    r"(?P<sign>(?<![a-z\d)%-])-[$\u00a3\u00a5\u20a0-\u20bf]?)?"  # not the dash in 5-10
    r"(?P<digits>(?:(?<![\w.])\.)?\d+(?:[.,'/]\d+)*)"
    r"(?:e(?P<exponent>[-+]?\d{1,3})\b)?"
    rf"(?:\s?(?P<scale>{'|'.join(_SCALES)})\b)?",
    re.IGNORECASE,
)
_SPACED_THOUSANDS = re.compile(r"(?<![\w.,/-])(-?[1-9]\d{0,2})((?: \d{3})+)(?!\d)")
# In this order, so that 1,000 and 1.000 are read as in English. Each with its separator of thousands.
_FORMS = (
    (re.compile(r"\d*\.?\d+"), ","),
    (re.compile(r"(?!0)\d{1,3}(?:(?:,\d{3})*|(?:,\d{2})+),\d{3}(?:\.\d+)?"), ","),  # or as in India
    (re.compile(r"\d{1,3}(?:'\d{3})+(?:[.,]\d+)?"), "'"),
    (re.compile(r"\d+,\d+|\d{1,3}(?:\.\d{3})+(?:,\d+)?"), "."),
)
_PART_OF_A_NAME = re.compile(r"[A-Za-z_]-?$")  # H2O, GPT-4
_CURRENCY_CODE = re.compile(r"\b(?:[A-Z]{3}|Rs)$")


class Found(NamedTuple):
    """This is a number in an answer, and the way that it was written."""

    value: Fraction
    written: str


def _value(digits: str) -> Fraction | None:
    if len(digits) > MOST_DIGITS:
        return None
    if "/" in digits:
        top, *rest = map(_value, digits.split("/"))
        return top / rest[0] if top is not None and len(rest) == 1 and rest[0] else None
    for form, thousands in _FORMS:
        if form.fullmatch(digits):
            return Fraction(Decimal(digits.replace(thousands, "").replace(",", ".")))
    return None  # a version, a date or a list


def last_number(text: str) -> Found | None:
    text = _LATEX_FRACTION.sub(r"\1/\2", plain_typography(text.replace(_EM_DASH, " - ")))
    for written, meant in _LATEX.items():
        text = text.replace(written, meant)
    text = _SPACED_THOUSANDS.sub(lambda match: match[1] + match[2].replace(" ", ""), text)
    for match in reversed(deque(_CANDIDATE.finditer(text), maxlen=100)):
        before = text[max(0, match.start() - 4) : match.start()]
        is_name = _PART_OF_A_NAME.search(before) and not _CURRENCY_CODE.search(before)
        if not is_name and (value := _value(match["digits"])) is not None:
            scale = _SCALES.get((match["scale"] or "").lower(), 1) * Fraction(10) ** int(
                match["exponent"] or 0
            )
            return Found(value * scale * (-1 if match["sign"] else 1), match[0])
    return None


def is_within(value: Fraction, target: Any, tolerance: Any) -> bool:
    # From the decimals as written, so that 1.1 is within 0.1 of 1.
    return abs(value - Fraction(str(target))) <= Fraction(str(tolerance))


def _number(value: Any) -> Any:
    if not is_number(value):
        raise InvalidCheck("that is not a number", "Write digits, without quotes or separators: 1000.5.")
    return value


def _tolerance(value: Any) -> Any:
    if not (is_number(value) and value >= 0):
        raise InvalidCheck("whose `tolerance` is not a number", "Write the largest difference allowed: 0.01.")
    return value


class Number(Condition):
    """The last number in the answer must have the given value."""

    key = "number"
    value: Annotated[Any, PlainValidator(_number)]
    tolerance: Annotated[Any, PlainValidator(_tolerance)] = 0

    def observe(self, reply: Reply) -> Observation:
        found = last_number(reply.text)
        wanted = Phrase("give the number {}", show(self.value))
        return Observation(
            found is not None and is_within(found.value, self.value, self.tolerance),
            Phrase("{}, within {}", wanted, show(self.tolerance)) if self.tolerance else wanted,
            Phrase("its last number is {}", found.written) if found else Phrase("it has no number"),
        )
