"""Proves a config by replaying what was seen, and comparing the answers."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.plan import Plan
from promptreg_action.engine.models import Models
from promptreg_action.engine.scheduler import NOT_RECORDED
from promptreg_action.engine.traces.divergence import short_diff
from promptreg_action.errors import UserError
from promptreg_action.onboarding.init.watch.findings import Findings, Turn
from promptreg_action.onboarding.init.watch.messages import spaced
from promptreg_action.phrase import Phrase, Quoted
from promptreg_action.records import Answer
from promptreg_action.text import clip


def as_case(turns: Sequence[Turn]) -> dict[str, Any]:
    return {"turns": [{"query": each.query} for each in turns]} if turns[1:] else {"query": turns[0].query}


def differences(
    comparison: Comparison, found: Findings, models: Models, *, is_live: bool
) -> Iterator[Phrase]:
    """The comparison has a case for each conversation. A live model may word its answers differently."""
    plan, variant = Plan.of(comparison, models.scheduler), comparison.reference
    models = replace(models, only_cached=None if is_live else NOT_RECORDED)
    with closing(comparison):
        for index, turns in enumerate(found.conversations):
            subject, job = plan.run_of(variant, comparison.cases[index], (index, 0))
            name = Quoted(clip(turns[0].query, 40))
            try:
                result = subject.run_unstored(job, models)
            except UserError as error:
                yield Phrase("{}. {}", error.problem, error.remedy)
                return
            if not isinstance(result, Answer):
                reason = result.reason.replace(NOT_RECORDED, "it was not sent while promptreg watched")
                yield Phrase("{} got no answer: {}", name, comparison.redactor.text(reason))
            elif not result.proxied("model"):
                yield Phrase(
                    "{} was answered with no model call. Switch off the application's own cache.", name
                )
            elif not is_live:
                yield from _compared(name, turns, (result.raw or result), is_exact=found.is_exact)


def _compared(name: str, turns: Sequence[Turn], result: Answer, *, is_exact: bool) -> Iterator[Phrase]:
    for turn, text in zip(turns, [each.text for each in result.turns] or [result.text], strict=True):
        if not (turn.answer.split() == text.split() if is_exact else spaced(turn.answer) in spaced(text)):
            seen, replayed = map(Quoted, short_diff(turn.answer, text))
            yield Phrase("{} was answered with {}, and now with {}.", name, seen, replayed)
