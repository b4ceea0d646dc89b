"""Cases that a person has yet to review: queries with today's answers."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import yaml

from promptreg_action.checks.json_values import parse, unwrap
from promptreg_action.comparison.samples import Samples
from promptreg_action.errors import UserError
from promptreg_action.onboarding.init.datasets import are_labels
from promptreg_action.records import Answer
from promptreg_action.values import plain

LONGEST_LABEL = 40
SAMPLE_QUERY = "Hello, what can you help me with?"
_HEADER = """\
# Drafts. Make each expectation say what is right, and then delete its `draft` line.
# Checks: expected, expected_intent, expected_patterns, must_not_contain, expected_schema_keys, checks.
"""


def as_yaml(cases: Sequence[dict[str, Any]]) -> str:
    return _HEADER + yaml.safe_dump(list(cases), sort_keys=False, allow_unicode=True, width=100)


def unreviewed(queries: Sequence[str], variables: Sequence[str]) -> list[dict[str, Any]]:
    """Make draft cases that ask only that there be an answer."""
    return [
        {
            "query": query,
            **({"vars": dict.fromkeys(variables, "")} if variables else {}),
            "checks": [{"length": {"min": 1}}],
            "draft": True,
        }
        for query in queries
    ]


def from_answers(samples: Samples) -> list[dict[str, Any]]:
    """Make drafts from today's answers. The comparison has no baseline, and has the cases of `unreviewed`."""
    with closing(samples.comparison) as comparison:
        indexes = range(len(comparison.cases))
        first = samples.with_first(indexes).first
    outcomes = [first[index, 0][1] for index in indexes]
    answers = [outcome.answer for outcome in outcomes if outcome.answer]
    if len(answers) < len(outcomes):
        reason = next(outcome.error for outcome in outcomes if not outcome.answer)
        raise UserError(f"not every query was answered: {reason}", "Run it again: answers so far are kept.")
    expectations = [expectation_for(answer, comparison.suite.settings.intent_field) for answer in answers]
    labels = [str(each.get("expected") or each.get("expected_intent") or "other") for each in expectations]
    return [
        {
            **({"category": label} if are_labels(labels) else {}),
            **{
                key: plain(comparison.cases[n].written[key])
                for key in ("query", "vars")
                if key in comparison.cases[n].written
            },
            **expectation,
            "draft": True,
        }
        for n, expectation, label in zip(indexes, expectations, labels, strict=True)
    ]


def expectation_for(answer: Answer, intent_field: str) -> dict[str, Any]:
    """Expect only what a rewording would leave alone. Free text gets no check, and is shown to be read."""
    text = unwrap(answer.text)
    if answer.tool_calls:
        return {"expected_calls": [call["name"] for call in answer.tool_calls]}
    if isinstance(value := parse(text), dict) and value:
        intent = value.get(intent_field)
        return {**({"expected_intent": intent} if intent else {}), "expected_schema_keys": list(value)}
    is_label = answer.finish == "stop" and 0 < len(text) <= LONGEST_LABEL and len(text.split()) <= 3
    return {"expected": text} if is_label else {"todays_answer": text}
