"""Says so when the baseline does much worse now than it did in the answers that this run replaced."""

from collections import Counter
from collections.abc import Sequence

from promptreg_action.comparison.call_counts import cached_grading
from promptreg_action.comparison.measurements import Measurements
from promptreg_action.comparison.stale_answers import created
from promptreg_action.phrase import Phrase, listed
from promptreg_action.subjects.base import Run
from promptreg_action.verdict.findings import Finding, note
from promptreg_action.verdict.scores import SIGNIFICANCE
from promptreg_action.verdict.statistics import sign_p
from promptreg_action.verdict.verdicts import OVERALL

LARGE_FALL = 0.2
FEWEST_FAILURES = 5  # fewer could be chance


def weigh(measured: Measurements) -> Sequence[Finding]:
    plan, results = measured.samples.plan, measured.results()
    scheduler = plan.scheduler
    fresh = [
        n for n, r in enumerate(results) if r.baseline and created(r.baseline[0].answer) >= scheduler.began
    ]
    if scheduler.offline or sum(results[n].before == "fail" for n in fresh) < FEWEST_FAILURES:
        return []
    runs, _ = plan.runs((index, 0) for index in fresh)
    jobs = ((slot, run.job) for slot, run in runs.items() if isinstance(run, Run))
    replaced = {slot: answer for slot, job in jobs if (answer := scheduler.cache.replaced(job))}
    moves: dict[str, Counter[tuple[str, str | None]]] = {}
    for (index, _), then in cached_grading(plan).grade(replaced, "baseline").items():
        for name in (results[index].case.category, OVERALL) if then.status != "error" else ():
            moves.setdefault(name, Counter())[then.status, results[index].before] += 1
    fallen = {name: own for name, own in moves.items() if _is_much_worse(own)}
    if not fallen:
        return []
    shown = [name for name in fallen if name != OVERALL] or [OVERALL]
    template = (
        "The baseline itself does much worse than when its answers were cached: {}. This change did not "
        "cause that. The model, or a service that it uses, has probably changed."
    )
    return [note(Phrase(template, listed([_fall(name, fallen[name]) for name in shown], 3)))]


def _is_much_worse(moves: Counter[tuple[str, str | None]]) -> bool:
    lost, gained = moves["pass", "fail"], moves["fail", "pass"]
    return lost - gained >= LARGE_FALL * moves.total() and sign_p(lost, gained) <= SIGNIFICANCE


def _fall(name: str, moves: Counter[tuple[str, str | None]]) -> Phrase:
    then, now = (sum(number for pair, number in moves.items() if pair[side] == "pass") for side in (0, 1))
    return Phrase("{} fell from {}/{} to {}/{}", name, then, moves.total(), now, moves.total())
