"""Where traces diverge, and what was frozen, in sentences."""

from collections import Counter
from collections.abc import Sequence

from promptreg_action.engine.traces.divergence import Divergence, divergences
from promptreg_action.engine.traces.format import INPUTS
from promptreg_action.engine.traces.requests import RequestChange, request_changes
from promptreg_action.engine.traces.volatility import volatile_text
from promptreg_action.phrase import Phrase, Quoted, count, listed
from promptreg_action.records import Step
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.results import CaseResult

MOST_CHANGES_SHOWN = 6


def divergences_of(result: CaseResult) -> list[Divergence]:
    old, new = result.baseline[0].answer if result.baseline else None, result.candidate[0].answer
    return divergences(old.trace(), new.trace()) if old and new and old.run_id != new.run_id else []


def telling_divergences(result: CaseResult) -> list[Divergence]:
    """Leave out an application's first request. It differs after any prompt edit, and has its own section."""
    opens_with_a_model = any(step.proxy and step.kind == "model" for step in _steps(result)[:1])
    return [
        each
        for each in divergences_of(result)
        if not (opens_with_a_model and each.what == "step 1's arguments")
    ]


def _steps(result: CaseResult) -> Sequence[Step]:
    answer = result.candidate[0].answer
    return answer.steps if answer else []


def describe_divergence(divergence: Divergence) -> Phrase:
    place = (
        Phrase(f"{divergence.what} ({{}})", divergence.name) if divergence.name else Phrase(divergence.what)
    )
    return Phrase("{}: {} -> {}", place, Quoted(divergence.before), Quoted(divergence.after))


def divergence_counts(decision: Decision) -> dict[str, int]:
    """Say how many cases diverge at each point, in the order of a run."""
    points = Counter(
        (
            {"prompt": -2, "model": -1}.get(each.at, each.step or float("inf")),
            f"step {each.step}" if each.step else each.at,
        )
        for result in decision.results
        for each in divergences_of(result)
    )
    return {name: number for (_, name), number in sorted(points.items())}


def rates_line(decision: Decision) -> Phrase | None:
    """Name the steps at which only some cases diverge. That all do, as after any prompt edit, is no news."""
    compared = sum(bool(result.baseline) and result.compared for result in decision.results)
    if not (compared and any(_steps(result) for result in decision.results)):
        return None
    counts = {name: number for name, number in divergence_counts(decision).items() if number < compared}
    if not any(name.startswith("step") for name in counts):
        return None
    rates = [Phrase(f"{name} {number / compared:.0%}") for name, number in counts.items()]
    return Phrase("Where the traces of {} diverge: {}.", count(compared, "case"), Phrase.join(", ", rates))


def trace_remarks(decision: Decision, *, with_detail: bool) -> list[Phrase]:
    answers = [answer for result in decision.results if (answer := result.candidate[0].answer)]
    remarks = list(filter(None, [rates_line(decision)])) if with_detail else []
    volatile = (volatile_text(answer) for answer in answers if not answer.proxied("model"))
    if text := next(filter(None, volatile), None):
        template = (
            "The prompt that your code builds holds {}, which differs on every run, so runs cannot be "
            "compared or replayed. Read it through the recorder."
        )
        remarks.append(Phrase(template, Quoted(text)))
    return remarks


def sent_changes(decision: Decision) -> list[tuple[RequestChange, int]]:
    """List each change in the requests with its number of cases, the commonest first."""
    pairs = ((r.baseline[0].answer, r.candidate[0].answer) for r in decision.results if r.baseline)
    changes = (
        change for old, new in pairs if old and new for change in request_changes(old.steps, new.steps)
    )
    return Counter(changes).most_common()


def sent_lines(decision: Decision) -> list[Phrase]:
    def line(change: RequestChange, cases: int) -> Phrase:
        template = (
            "{0} -> {1}" if change.before and change.after else "added {1}" if change.after else "removed {0}"
        )
        difference = Phrase(template, Quoted(change.before), Quoted(change.after))
        return Phrase(f"{change.part.capitalize()}, in {{}}: {{}}", count(cases, "case"), difference)

    return [line(*each) for each in sent_changes(decision)[:MOST_CHANGES_SHOWN]]


def frozen_remarks(results: Sequence[CaseResult]) -> list[Phrase]:
    """Describe the replayed calls, for results whose candidate was given the baseline's inputs."""
    steps = [(t, step) for t in results for step in _steps(t) if step.kind in INPUTS]
    live = [(result, step) for result, step in steps if not step.frozen]
    remarks = []
    if frozen := len(steps) - len(live):
        remarks.append(
            Phrase("The candidate was given the baseline's responses to {}.", count(frozen, "call"))
        )
    if live:
        tools, cases = (
            list(dict.fromkeys(names))
            for names in zip(*((s.tool, t.case.name) for t, s in live), strict=True)
        )
        template = "{} had no recorded result and ran for real: {}, in {}."
        remarks.append(Phrase(template, count(len(live), "call"), listed(tools), listed(cases)))
    return remarks
