"""`coverage`: finds which instructions of each suite's prompt some case tests."""

from collections.abc import Callable, Iterator
from contextlib import closing

from promptreg_action.analysis.coverage.measure import counted_cases, covered, measure_all
from promptreg_action.analysis.coverage.search import REPEATS, Search
from promptreg_action.analysis.coverage.trials import Trials
from promptreg_action.analysis.coverage.witnesses import FURTHER_CASES, with_witnesses
from promptreg_action.checks.grading import Outcome
from promptreg_action.commands.workspace import Workspace
from promptreg_action.comparison.call_counts import over_the_cap
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.plan import Plan
from promptreg_action.comparison.samples import Samples
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, count
from promptreg_action.records import Answer
from promptreg_action.report.coverage import with_status
from promptreg_action.report.model import Covered, SuiteCoverage
from promptreg_action.suite.prompts.instructions import Instruction

Consent = Callable[[Phrase], bool]
_TO_CONFIRM = 2 * REPEATS + 1


def coverage(work: Workspace, calls: int | None, consent: Consent) -> list[SuiteCoverage]:
    comparisons = work.candidates()
    for comparison in comparisons:
        require_consent(comparison, consent)
    return [_coverage_of(Samples(Plan.of(comparison, work.scheduler)), calls) for comparison in comparisons]


def _coverage_of(samples: Samples, calls: int | None) -> SuiteCoverage:
    with closing(samples.comparison) as comparison:
        trials, found, search = measured(samples, calls)
        instructions = list(with_witnesses(trials, search, found) if search else found.values())
    notes = list(_notes(trials, instructions, search.stopped_by if search else "max_calls"))
    clean = comparison.redactor
    files = {each.path: clean.text(trials.files.text(each.path)) for each in instructions}
    return SuiteCoverage(
        comparison.suite.name, instructions, samples.plan.budget.calls, notes, files, clean.value
    )


def require_consent(comparison: Comparison, consent: Consent) -> None:
    template = (
        "{} is an application. It will be run many times with instructions removed, "
        "safety rules included, and its tools run for real unless they have a stub."
    )
    warning = Phrase(template, comparison.suite.name)
    if comparison.reference.subject.has_side_effects and not consent(warning):
        raise UserError(
            str(warning).removesuffix("."), "Point them at test systems with `app.env`, and add --yes."
        )


def first_trials(samples: Samples) -> Trials:
    """Take the first samples, with the whole prompt."""
    samples = samples.with_first()
    return Trials(samples, [samples.first[number, 0][1] for number in range(len(samples.comparison.cases))])


def measured(samples: Samples, calls: int | None) -> tuple[Trials, dict[Instruction, Covered], Search | None]:
    """There is no search if the first samples alone are over `max_calls`."""
    if over_the_cap(samples):
        trials = _without_running(samples)
        return trials, {each: covered(trials, each, "unknown") for each in trials.files.instructions}, None
    first = (trials := first_trials(samples)).first
    if all(each.status == "error" for each in first) and not samples.plan.budget.capped:
        raise UserError(f"no case was answered: {first[0].error}", "Fix that, and run it again.")
    trials.calls_left = _default_budget(trials) if calls is None else calls
    return trials, *measure_all(trials)


def _default_budget(trials: Trials) -> int:
    """Allow enough calls to remove each instruction in turn for every case, and to confirm each."""
    costs = list(map(trials.cost, counted_cases(trials)))
    return len(trials.files.instructions) * (sum(costs) + 2 * _TO_CONFIRM * max(costs))


def _notes(trials: Trials, found: list[Covered], stopped_by: str | None) -> Iterator[Phrase]:
    if not found:
        yield Phrase(
            "No instruction was found: no text in the suite's files was seen in a request to a model."
        )
    if stopped_by and with_status(found, "unknown"):
        template = (
            "The search was stopped by {}. To go on, raise --calls or max_calls: answers so far are cached."
        )
        yield Phrase(template, Phrase(stopped_by))
    elif with_status(found, "unknown") and any(each.status == "pass" for each in trials.first):
        yield Phrase("Unknown means that noise hid the result, or that a case got no answer.")
    if failing := sum(each.status == "fail" for each in trials.first):
        yield Phrase("Failing with the whole prompt, and so testing nothing: {}.", count(failing, "case"))


def _without_running(samples: Samples) -> Trials:
    answers = [samples.cached_answers([(n, 0)])[n, 0][1] for n in range(len(samples.comparison.cases))]
    return Trials(samples, [Outcome("pass", each if isinstance(each, Answer) else None) for each in answers])


def dry_run(work: Workspace, calls: int | None) -> Iterator[tuple[Phrase, dict[str, object]]]:
    for comparison in work.candidates():
        with closing(comparison):
            trials = _without_running(samples := Samples(Plan.of(comparison, work.scheduler)))
            name, instructions = comparison.suite.name, len(trials.files.instructions)
            live, cached = map(len, samples.needs(samples.plan.first_slots())[:2])
            budget = _default_budget(trials) if calls is None else calls
            one_pass = sum(map(trials.cost, counted_cases(trials)))
            most = (
                one_pass + budget
                if samples.plan.budget.most is None
                else min(one_pass + budget, samples.plan.budget.most)
            )
            likely = min(
                most, live + 2 * one_pass + (_TO_CONFIRM + FURTHER_CASES) * instructions * trials.cost(0)
            )
        if comparison.reference.subject.builds_its_own_requests:
            line = Phrase(
                "{}: an application's instructions, and so the calls, are known only once it runs.", name
            )
            yield line, {"name": name, "instructions": None, "calls": None}
            continue
        template = "{}: {} and {}. It would make about {}, and at most {}."
        sizes = (
            count(instructions, "instruction"),
            count(len(comparison.cases), "case"),
            count(likely, "call"),
        )
        counts = {"live": likely, "cached": cached, "most": most}
        yield (
            Phrase(template, name, *sizes, most),
            {"name": name, "instructions": instructions, "calls": counts},
        )
