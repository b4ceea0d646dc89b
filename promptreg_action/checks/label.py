"""`label`: the answer is one of a few names, however the model decorates it."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from promptreg_action.checks.base import Condition, Observation, Texts
from promptreg_action.checks.json_values import any_of, show
from promptreg_action.checks.replies import Reply
from promptreg_action.checks.text_rules import ANY_CASE, plain_typography
from promptreg_action.phrase import Phrase

MOST_DECORATION = 60  # characters; a longer answer is prose, and not a label
_PAIRS = {*("**", "__", "``", '""', "''", "()", "[]", "{}", "<>"), "\u00ab\u00bb", "\u300c\u300d"}
_LEAD = re.compile(
    r"(?:#{1,6}|[-*>\u2022])\s+"  # a heading, a bullet or a quotation
    r"|(?:final answer|answer|label|category|class|classification|intent)[*_]*\s*:(?:[*_]+\s)?",
    re.IGNORECASE,
)
_STOPS = ".!,;:\u3002\uff01\u0964"
_SEPARATORS = re.compile(r"(?<=[^\W_])[\s_-]+(?=[^\W_])")


def _is_emoji(character: str) -> bool:
    return character == "\ufe0f" or (character > "\u2600" and unicodedata.category(character) == "So")


def _undecorated(text: str) -> Iterator[str]:
    """Yield the text with one more decoration gone each time. A label may itself look like one: `(none)`."""
    text = plain_typography(text)
    while text := text.strip():
        yield text
        if len(text) > 1 and text[0] + text[-1] in _PAIRS:
            text = text[1:-1]
        elif text[-1] in _STOPS or _is_emoji(text[-1]):
            text = text[:-1]
        elif lead := _LEAD.match(text):
            text = text[lead.end() :]
        elif _is_emoji(text[0]):
            text = text[1:]
        elif text[0] in "*_" and (lead := _LEAD.match(bare := text.lstrip("*_"))):  # **Label:** refund
            text = bare[lead.end() :]
        else:
            return


def is_label(text: str, labels: Sequence[str]) -> bool:
    if len(text) > max(map(len, labels), default=0) + MOST_DECORATION:
        return False
    wanted = [_SEPARATORS.sub(" ", plain_typography(label).strip()) for label in labels]
    forms = (_SEPARATORS.sub(" ", form) for form in _undecorated(text))
    return any(ANY_CASE.same(form, label) for form in forms for label in wanted)


def formatting_hint(text: str, labels: Sequence[str]) -> Phrase | None:
    """Suggest the `label` check, if it would pass an answer that a stricter check has failed."""
    if label := next((label for label in labels if is_label(text, [label])), None):
        return Phrase("only the formatting differs; the check {{label: {}}} accepts that", label)
    return None


class Label(Condition):
    """The answer must be one of the labels, apart from its decoration."""

    key = "label"
    has_labels = True
    value: Texts

    def observe(self, reply: Reply) -> Observation:
        given, field = reply.value, reply.settings.intent_field
        if isinstance(given, dict) and field in given:
            text = show(given[field])
        else:
            text = given if isinstance(given, str) else reply.text
        return Observation(is_label(text, self.value), Phrase("be the label {}", any_of(self.value)))
