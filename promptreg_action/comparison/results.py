"""Turns a run's outcomes into what `decide` takes, and its decisions into the suite's report."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from promptreg_action.checks.cases import Case
from promptreg_action.comparison.alerts import increase_alerts, judge_alerts
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.samples import Samples
from promptreg_action.comparison.slots import Outcomes
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.report.model import Edit, SuiteReport
from promptreg_action.report.traces import frozen_remarks
from promptreg_action.subjects.base import Review
from promptreg_action.suite.golden.leaks import newly_leaked
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.increase import Increase
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.verdicts import Verdict, worst


def case_results(samples: Samples, first: Outcomes) -> list[CaseResult]:
    comparison, baseline, repeat = samples.comparison, samples.comparison.baseline, samples.comparison.repeat
    never_ran = comparison.is_adopted and all(before.status == "error" for before, _ in first.values())
    has_baseline = bool(baseline or comparison.baseline_error) and not never_ran
    passages = baseline.variant.prompt.passages if baseline else []
    now = comparison.candidate.variant.prompt.passages
    leaked = newly_leaked(comparison.cases, passages, now) if has_baseline else set()
    are_alike = comparison.sides_are_alike(samples.plan.scheduler.files)
    had_cases = baseline and any(task.earlier for task in baseline.tasks)
    results = []
    for index, case in enumerate(comparison.cases):
        before, after = zip(*(first[index, number] for number in range(repeat)), strict=True)
        task = baseline and baseline.tasks[index]
        is_tied = task and ((are_alike and task.is_tied) or (had_cases and task.error and not task.earlier))
        is_leaked = (case.place.path, case.perturbed_from or case.id) in leaked
        shown = _redacted(case, comparison)
        results.append(
            CaseResult(shown, before if has_baseline else (), after, repeat, bool(is_tied), is_leaked)
        )
    return results


def _redacted(case: Case, comparison: Comparison) -> Case:
    query, history = comparison.redactor.text(case.query), tuple(comparison.redactor.value(case.history))
    is_same = (query, history) == (case.query, case.history)
    return case if is_same else replace(case, query=query, history=history)


class Decisions(NamedTuple):
    on_new: Decision  # on the cases as they are now
    on_shared: Decision | None  # on the checks that both revisions have
    by_preference: Decision | None
    increases: list[Increase]


def suite_report(samples: Samples, found: Decisions, review: Review) -> SuiteReport:
    """It shows the decision on the cases as they are now, unless the shared checks show something worse."""
    comparison, budget, clean = samples.comparison, samples.plan.budget, samples.comparison.redactor.text
    on_new, on_shared, by_preference, increases = found
    candidate, baseline = comparison.candidate.variant, comparison.baseline
    verdict = Verdict.WARNING if _fails_only_the_edited_cases(samples, on_new, on_shared) else on_new.verdict
    shown, notes, loosenings = on_new, list(comparison.notes), list(comparison.loosenings)
    is_stopped = (
        on_shared and (on_shared.verdict.exit_code or on_shared.acceptances) and not on_shared.nothing_passes
    )
    if on_shared and is_stopped and worst([verdict, on_shared.verdict]) != verdict:
        shown, verdict = on_shared, on_shared.verdict
        template = (
            "These scores leave out the checks that this change adds, and use the check functions and "
            "criteria as they were. With all of its checks, the baseline passes {} cases and the "
            "candidate {}."
        )
        notes.append(Phrase(template, on_new.overall.baseline or 0, on_new.overall.candidate))
    pairs = enumerate(zip(on_new.results, on_shared.results, strict=True)) if on_shared else ()
    excused = (n for n, (new, old) in pairs if (new.after, old.after) == ("pass", "fail"))
    if names := [on_new.results[n].case.name for n in excused if samples.plan.grading.may_be_weakened(n)]:
        loosenings.append(
            Phrase("A check function or criterion now passes answers that it failed: {}.", listed(names))
        )
    is_compared = shown.overall.baseline is not None
    # Without checks, an answer can fail only by being empty or refused.
    has_news = any(case.checks for case in comparison.cases) or verdict.exit_code or shown.acceptances
    decisions = [*([shown] if has_news or not by_preference else []), *filter(None, [by_preference])]
    alerts = [*increase_alerts(increases, samples), *judge_alerts(samples, shown, by_preference)]
    alerts += [each._replace(finding=each.finding.mapped(clean)) for each in review.alerts]
    edited_path, edited_line = comparison.edited_place()
    is_excused = any(each.acceptances for each in decisions) or any(
        i.finding == "accepted" for i in increases
    )
    verdicts = [verdict, *(each.verdict for each in (by_preference, *alerts) if each)]
    return SuiteReport(
        name=comparison.suite.name,
        verdict=worst([*verdicts, *([Verdict.INCONCLUSIVE] if budget.capped else [])]),
        decisions=decisions,
        increases=increases,
        alerts=alerts,
        acceptances=comparison.acceptances if is_excused else (),
        judge=comparison.judge.settings.name if comparison.judge and comparison.is_judged else None,
        shows_shared_checks=shown is not on_new,
        prompt_path=edited_path,
        edited_line=edited_line,
        builds_its_own_requests=candidate.subject.builds_its_own_requests,
        calls=budget.calls,
        cap_reached=budget.most if budget.capped else None,
        notes=[each.mapped(clean) for each in (*notes, *_notes(samples, shown, review), *review.notes)],
        baseline_error=clean(str(samples.baseline_error)) if samples.baseline_error and is_compared else None,
        loosenings=loosenings,
        loosenings_wait=comparison.loosenings_wait,
        edits=_edits(samples, on_new),
        is_deterministic=comparison.is_deterministic,
        edited_files=comparison.edited_files,
        redact=comparison.redactor.value,
        prices=(baseline and baseline.variant.prices(candidate), candidate.model.prices),
    )


def _fails_only_the_edited_cases(samples: Samples, on_new: Decision, on_shared: Decision | None) -> bool:
    """Whether nothing passes only because of new checks or cases. Writing tests first must be possible."""
    comparison = samples.comparison
    if not (comparison.baseline and on_new.nothing_passes) or on_new.overall.unanswered:
        return False
    is_edited = any(task.earlier != task.case for task in comparison.baseline.tasks)
    is_golden_only = is_edited and comparison.sends_the_same(samples.plan.scheduler.files)
    return is_golden_only or (on_shared is not None and on_shared.verdict.exit_code == 0)


def _notes(samples: Samples, decision: Decision, review: Review) -> Iterator[Phrase]:
    comparison, baseline = samples.comparison, samples.comparison.baseline
    if comparison.is_adopted and decision.overall.baseline is None:
        before, _ = samples.first[0, 0]
        yield Phrase("The earlier prompt does not run in this new suite: {}", str(before.error))
    elif samples.baseline_error and any(result.before != "error" for result in decision.results):
        template = "The baseline does not run ({}). Only its cached answers were compared."
        yield Phrase(template, str(samples.baseline_error))
    yield from frozen_remarks(
        [r for n, r in enumerate(decision.results) if n in samples.plan.frozen and not r.tied]
    )
    if samples.plan.distrusts_cache:
        yield Phrase("The baseline no longer answers as it did when it was cached, so it was run again.")
    if samples.refreshed:
        template = "The version behind the model's name has changed, so {} had to be requested again."
        yield Phrase(template, count(samples.refreshed, "cached answer"))
    if samples.versions_differ:
        yield Phrase("The two sides were answered by different versions of the model; run it again.")
    if comparison.policy.no_worse and decision.overall.baseline is None:
        yield Phrase(
            "no_worse compared nothing, since there is no baseline yet. It will from the next change."
        )
    if baseline is None:
        return
    # A file that reaches the model through a build is never read, and must not be ignored.
    is_built = comparison.candidate.variant.withheld or any(each.verdict.exit_code for each in review.alerts)
    if comparison.precaution and not is_built and comparison.precaution not in _known_files(samples):
        template = "This ran as a precaution: {} changed. If the code never reads it, add it to `ignore`."
        yield Phrase(template, comparison.precaution)
    before_files, now = baseline.variant.snapshot, comparison.reference
    files = (path for name in now.function_names for path in now.function(name).answerer.named_files())
    if edited := sorted(
        {p for p in files if before_files.fingerprint(p) not in (None, now.snapshot.fingerprint(p))}
    ):
        yield Phrase("The code that checks the answers changed too: {}.", listed(edited))
    if comparison.sends_the_same(samples.plan.scheduler.files):
        yield Phrase("Both sides send the model exactly the same, so their scores cannot differ.")
    pairs = zip((task.case for task in baseline.tasks), comparison.cases, strict=True)
    if renamed := sum(
        (old.variables, old.checks) != (new.variables, new.checks) for old, new in pairs if old != new
    ):
        template = (
            "{} changed along with the prompt, as when a label is renamed, so each side kept its version."
        )
        yield Phrase(template, count(renamed, "case"))


def _known_files(samples: Samples) -> set[str]:
    """Those that the code of either side has been seen to read, or names."""
    record = samples.plan.scheduler.files
    return {path for each in samples.comparison.variants for path in record.code_files(each.responder)}


def _edits(samples: Samples, decision: Decision) -> list[Edit]:
    comparison = samples.comparison
    earlier = {
        index: old
        for index, task in enumerate(comparison.baseline.tasks if comparison.baseline else ())
        if (old := task.earlier) and not (case := comparison.cases[index]).perturbed_from
        if (old.query, old.checks, old.settings) != (case.query, case.checks, case.settings)
    }
    answers = {(n, 0): answer for n in earlier if (answer := decision.results[n].candidate[0].answer)}
    then = samples.plan.grading.grade(answers, "old")
    return [Edit(decision.results[n], _redacted(earlier[n], comparison), then[n, 0]) for n, _ in answers]
