"""Finds signs of state outside an application's copy, such as a database server or a folder in /tmp."""

import json
import re
from collections.abc import Iterator, Sequence

from promptreg_action.checks.grading import Outcome
from promptreg_action.engine.models import Models
from promptreg_action.phrase import Phrase, count
from promptreg_action.records import Answer
from promptreg_action.subjects.application.conversation import query_of
from promptreg_action.subjects.application.history import input_of, model_steps, skips_calls
from promptreg_action.subjects.application.sharing import answered_from_ignored_files
from promptreg_action.subjects.application.side import ApplicationSide, application_of
from promptreg_action.subjects.base import Observation, Sides
from promptreg_action.verdict.findings import Finding
from promptreg_action.verdict.verdicts import Verdict

MOST_CASES_RUN_AGAIN = 3
FAILED_RUNS_AS_PROOF = 4
CASES_SEARCHED_FOR_OTHERS = 30
SHORTEST_QUERY = 12
_SIGNS = {
    "skips": "The application answers {} without the model calls that it made for them before",
    "fails": "The application passed {} once, and has failed since, although the model replied as before",
    "mixes": "In {}, the application sends its model other cases' queries, and other ones in each run",
}
_VARYING = re.compile(r"[\w-]*\d[\w-]*")  # times and ids


def findings(sides: Sides, models: Models) -> Iterator[Finding]:
    """Look for hidden state.

    What one check finds is noted for the next, where both sides are already spoilt.
    """
    own = [
        (side, app) for side in (sides.baseline, sides.candidate) if side and (app := application_of(side))
    ]
    code, store = own[-1][1].code, models.scheduler.cache.store
    found = {
        "skips": {case for side, app in own for case in _skipping(side, app, sides, models)},
        "fails": {case for side, app in own for case in _failing(side, app, sides, models)},
        "mixes": _mixing(sides, models),
    }
    subject = ["hidden state", code.origin.config_path, code.origin.name]
    if isinstance(noted := store.memo(subject), dict) and not (code.app.reset or any(found.values())):
        found |= _still_showing(noted, own[0][0])
    if any(found.values()) or noted:
        store.put_memo(subject, {sign: sorted(cases) for sign, cases in found.items() if cases})
    for sign, cases in [each for each in found.items() if each[1]][:1]:
        finding = Phrase(
            f"{_SIGNS[sign]}. So it keeps state outside its files, and the sides did not start alike.",
            count(len(cases), "case"),
        )
        advice = (
            "Make `reset` clear that state too."
            if code.app.reset
            else ("Give the suite a `reset` command that clears that state, or switch it off under `env`.")
        )
        yield Finding(Verdict.INCONCLUSIVE, finding, Phrase(advice))


def _first_outcomes(side: Observation) -> Iterator[tuple[int, str, Outcome]]:
    """List each case's index, its input and its first outcome."""
    for index, (run, samples) in enumerate(zip(side.runs, side.outcomes, strict=True)):
        if run and samples:
            yield index, input_of(run.job), samples[0]


def _still_showing(noted: dict[str, list[str]], side: Observation) -> dict[str, set[str]]:
    first = {case: outcome for _, case, outcome in _first_outcomes(side) if outcome.answer}
    shows = {
        "skips": {
            case for case, outcome in first.items() if outcome.answer and not model_steps(outcome.answer)
        },
        "fails": {case for case, outcome in first.items() if outcome.status == "fail"},
    }
    cases = {sign: first.keys() & noted.get(sign, ()) for sign in shows}
    return {sign: own for sign, own in cases.items() if own <= shows[sign]}


def _counterpart(side: Observation, sides: Sides, index: int) -> Outcome | None:
    other = sides.candidate if side is sides.baseline else sides.baseline
    return other.outcomes[index][0] if other and other.outcomes[index] else None


def _again(side: Observation, index: int, models: Models) -> Answer | None:
    """Run a case's first sample again. It gets the same replies, so any difference is the application's."""
    run = side.runs[index]
    assert run
    result = run.subject.run_unstored(run.job, models)
    return result if isinstance(result, Answer) else None


def _skipping(side: Observation, app: ApplicationSide, sides: Sides, models: Models) -> set[str]:
    """If one side needs fewer calls for the same answer, it may have taken that answer from the other."""
    suspects = [
        (index, case, own)
        for index, outcome in enumerate(samples[0] if samples else None for samples in side.outcomes)
        if outcome
        and (own := outcome.answer)
        and (other := _counterpart(side, sides, index))
        and other.answer
        if other.answer.text == own.text and len(model_steps(other.answer)) < len(model_steps(own))
        if (run := side.runs[index]) and (case := input_of(run.job))
    ]
    found = set(app.history.skipped)
    for index, case, first in suspects[:MOST_CASES_RUN_AGAIN]:
        if (again := _again(side, index, models)) and skips_calls(first, again):
            found |= {case for _, case, _ in suspects}
            break
    if found:  # an ignored file that gained a ready answer since the last check is data, and no state
        explained = answered_from_ignored_files(side)
        found -= {case for index, case, _ in _first_outcomes(side) if index in explained}
    return found


def _failing(side: Observation, app: ApplicationSide, sides: Sides, models: Models) -> set[str]:
    """Find cases that can pass only once, such as the refund of one order."""
    suspects = [
        (index, first)
        for index, samples in enumerate(side.outcomes)
        if samples and samples[0].status == "pass" and (first := samples[0].answer)
        if _may_be_used_up(first, samples[1:], _counterpart(side, sides, index))
    ]
    tried = suspects[:MOST_CASES_RUN_AGAIN]
    for turn in range(FAILED_RUNS_AS_PROOF if tried else 0):
        index, first = tried[turn % len(tried)]
        again = _again(side, index, models)
        if not (again and _departs(first, again) and side.fails(index, again)):
            return set()
    return (
        {case for index, case, _ in _first_outcomes(side) if index in dict(suspects)} if suspects else set()
    )


def _may_be_used_up(first: Answer, later: Sequence[Outcome], counterpart: Outcome | None) -> bool:
    if later:
        return all(each.status == "fail" for each in later) and any(
            each.answer and _departs(first, each.answer) for each in later
        )
    if not (counterpart and counterpart.status == "fail" and counterpart.answer):
        return False
    own, other = (
        [_reply_in(step.response) for step in model_steps(each)[:1]] for each in (first, counterpart.answer)
    )
    return bool(own) and own == other


def _departs(first: Answer, later: Answer) -> bool:
    """Say whether two runs began alike, and the application was the first to do something else."""
    for number, (old, new) in enumerate(zip(model_steps(first), model_steps(later), strict=False)):
        if _steady(old.args) != _steady(new.args):
            return number > 0
        if _reply_in(old.response) != _reply_in(new.response):
            return False
    return _steady(first.text) != _steady(later.text)


def _steady(value: object) -> str:
    return _VARYING.sub("", json.dumps(value, ensure_ascii=False))


def _reply_in(response: object) -> str:
    return re.sub(r'"(?:call_)?id": "[^"]*"', "", json.dumps(response))


def _mixing(sides: Sides, models: Models) -> set[str]:
    """Find cases whose requests hold other cases' queries, and other ones each time, even in a new process.

    The examples in a prompt and the questions that a search finds are the same in every run.
    """
    if not (sides.baseline and application_of(sides.baseline) and all(sides.baseline.outcomes)):
        return set()
    jobs = {index: run.job for index, run in enumerate(sides.candidate.runs) if run}
    requests = {index: job.request() for index, job in jobs.items()}
    queries = {text for request in requests.values() if len(text := query_of(request)) >= SHORTEST_QUERY}

    def others_in(index: int, answer: Answer | None) -> dict[str, int]:
        steps = answer.proxied("model") if answer else []
        sent = "\n".join(message["content"] for step in steps for message in step.args["messages"])
        said = [turn.query for turn in answer.turns] if answer else []
        given = json.dumps([requests[index].messages, requests[index].vars, said], ensure_ascii=False)
        return {query: sent.count(query) for query in queries if query in sent and query not in given}

    suspects = {}
    for index in list(requests)[:CASES_SEARCHED_FOR_OTHERS]:
        old, new = (
            others_in(index, side.outcomes[index][0].answer) for side in (sides.baseline, sides.candidate)
        )
        if old.keys() != new.keys() and sides.candidate.outcomes[index][0].answer:
            suspects[index] = new
    for index in list(suspects)[:1]:
        if (again := _again(sides.candidate, index, models)) and others_in(index, again) != suspects[index]:
            return {input_of(jobs[index]) for index in suspects}
    return set()
