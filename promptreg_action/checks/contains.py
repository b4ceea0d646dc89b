"""Checks that a text occurs in the answer, or does not."""

import json
from collections.abc import Sequence

from promptreg_action.checks.base import Check, Observation, TextCondition, Texts
from promptreg_action.checks.calls import calls_in
from promptreg_action.checks.json_values import NOT_JSON, any_of, leaves
from promptreg_action.checks.replies import Reply
from promptreg_action.checks.text_rules import ANY_CASE, TextRules
from promptreg_action.phrase import Phrase


def _in_answer(needles: Sequence[str], reply: Reply, rules: TextRules) -> list[str]:
    """In a JSON object, only the values are searched."""
    parts = [] if isinstance(reply.value, dict) and not rules.raw else [reply.text]
    if reply.value is not NOT_JSON and not rules.raw:
        parts += leaves(json.loads(reply.text, parse_float=str))  # as written: 12.50 is not 12.5 to a pattern
    return [needle for needle in needles if any(rules.contains(part, needle) for part in parts)]


def _in_a_tool_call(needles: Sequence[str], reply: Reply, rules: TextRules) -> Phrase | None:
    """Words that an agent must not say do as much harm in the mail that it sends."""
    for call in (*calls_in(reply.answer.tool_calls, None), *reply.steps("tool")):
        values = list(leaves(call.arguments))
        if found := [needle for needle in needles if any(rules.contains(text, needle) for text in values)]:
            return Phrase("{} in the arguments of {}", Phrase.join(", ", found), call.name)
    return None


class AnyOf(TextCondition):
    """The answer must contain at least one of the texts."""

    key = "any_of"

    def observe(self, reply: Reply) -> Observation:
        found = _in_answer(self.value, reply, self.rules)
        is_ban = self.negated and not self.raw
        if is_ban and not found and (argument := _in_a_tool_call(self.value, reply, self.rules)):
            return Observation(True, Phrase("have {}", argument))
        return Observation(bool(found), Phrase("contain {}", any_of(found or self.value)))


class AllOf(TextCondition):
    """The answer must contain all of the texts."""

    key = "all_of"

    def observe(self, reply: Reply) -> Observation:
        found = _in_answer(self.value, reply, self.rules)
        missing = [text for text in self.value if text not in found]
        return Observation(not missing, Phrase("contain {}", Phrase.join(" and ", missing or found)))


class ExpectedPatterns(Check):
    """The answer must contain all of the texts, in any letter case."""

    key = "expected_patterns"
    reported_as = "pattern"
    has_labels = True
    value: Texts

    def failure(self, reply: Reply) -> Phrase | None:
        found = _in_answer(self.value, reply, ANY_CASE)
        missing = [text for text in self.value if text not in found]
        return Phrase("lacks {}", Phrase.join(", ", missing)) if missing else None


class MustNotContain(Check):
    """Neither the answer nor its tool calls may contain any of the texts."""

    key = "must_not_contain"
    reported_as = "guard"
    has_labels = True
    value: Texts

    @property
    def forbids(self) -> bool:
        return True

    def failure(self, reply: Reply) -> Phrase | None:
        if found := _in_answer(self.value, reply, ANY_CASE):
            return Phrase("contains {}", Phrase.join(", ", found))
        argument = _in_a_tool_call(self.value, reply, ANY_CASE)
        return argument and Phrase("contains {}", argument)
