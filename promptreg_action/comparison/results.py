"""Turns a run's outcomes into what `decide` takes, and its decisions into the suite's report."""

from collections.abc import Iterator
from dataclasses import replace

from promptreg_action.checks.cases import Case
from promptreg_action.comparison.alerts import code_alerts, increase_alerts, judge_alerts
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.sampling import Sampler
from promptreg_action.comparison.slots import Outcomes
from promptreg_action.digest import digest
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.report.model import Edit, SuiteReport
from promptreg_action.report.traces import frozen_remarks, volatile_remark
from promptreg_action.suite.golden.leaks import newly_leaked
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.increase import Increase
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.verdicts import Verdict, worst


def case_results(sampler: Sampler, first: Outcomes) -> list[CaseResult]:
    comparison, baseline, repeat = sampler.comparison, sampler.comparison.baseline, sampler.comparison.repeat
    never_ran = comparison.is_adopted and all(before.status == "error" for before, _ in first.values())
    has_baseline = bool(baseline or comparison.baseline_error) and not never_ran
    passages = baseline.variant.prompt.passages if baseline else []
    now = comparison.candidate.variant.prompt.passages
    leaked = newly_leaked(comparison.cases, passages, now) if has_baseline else set()
    are_alike = comparison.sides_are_alike(sampler.scheduler.cache)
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


def suite_report(
    sampler: Sampler,
    on_new: Decision,
    on_shared: Decision | None,
    by_preference: Decision | None,
    increases: list[Increase],
) -> SuiteReport:
    """It shows the decision on the cases as they are now, unless the shared checks show something worse."""
    comparison, budget = sampler.comparison, sampler.budget
    candidate, baseline = comparison.candidate.variant, comparison.baseline
    verdict = Verdict.WARNING if _fails_only_the_edited_cases(sampler, on_new, on_shared) else on_new.verdict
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
    if names := [on_new.results[n].case.name for n in excused if sampler.grading.may_be_weakened(n)]:
        loosenings.append(
            Phrase("A check function or criterion now passes answers that it failed: {}.", listed(names))
        )
    is_compared = shown.overall.baseline is not None
    # Without checks, an answer can fail only by being empty or refused.
    has_news = any(case.checks for case in comparison.cases) or verdict.exit_code or shown.acceptances
    decisions = [*([shown] if has_news or not by_preference else []), *filter(None, [by_preference])]
    alerts = [*increase_alerts(increases, sampler), *judge_alerts(sampler, shown, by_preference)]
    alerts += code_alerts(sampler, shown)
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
        is_application=candidate.provider.calls_models,
        calls=budget.calls,
        cap_reached=budget.most if budget.capped else None,
        notes=[*notes, *_notes(sampler, shown)],
        baseline_error=str(sampler.baseline_error) if sampler.baseline_error and is_compared else None,
        loosenings=loosenings,
        loosenings_wait=comparison.loosenings_wait,
        edits=_edits(sampler, on_new),
        is_deterministic=comparison.is_deterministic,
        edited_files=comparison.edited_files,
        redact=comparison.redactor.value,
        prices=(baseline and baseline.variant.prices(candidate), candidate.model.prices),
    )


def _fails_only_the_edited_cases(sampler: Sampler, on_new: Decision, on_shared: Decision | None) -> bool:
    """Whether nothing passes only because of new checks or cases. Writing tests first must be possible."""
    comparison = sampler.comparison
    if not (comparison.baseline and on_new.nothing_passes) or on_new.overall.unanswered:
        return False
    is_edited = any(task.earlier != task.case for task in comparison.baseline.tasks)
    is_golden_only = is_edited and comparison.sends_the_same(sampler.scheduler.cache)
    return is_golden_only or (on_shared is not None and on_shared.verdict.exit_code == 0)


def _notes(sampler: Sampler, decision: Decision) -> Iterator[Phrase]:
    comparison, baseline = sampler.comparison, sampler.comparison.baseline
    if comparison.is_adopted and decision.overall.baseline is None:
        ((before, _),) = sampler.outcomes([(0, 0)]).values()
        yield Phrase("The earlier prompt does not run in this new suite: {}", str(before.error))
    elif sampler.baseline_error and any(result.before != "error" for result in decision.results):
        template = "The baseline does not run ({}). Only its cached answers were compared."
        yield Phrase(template, str(sampler.baseline_error))
    yield from frozen_remarks(
        [r for n, r in enumerate(decision.results) if n in sampler.frozen and not r.tied]
    )
    if sampler.distrusts_cache:
        yield Phrase("The baseline no longer answers as it did when it was cached, so it was run again.")
    if sampler.refreshed:
        template = "The version behind the model's name has changed, so {} had to be requested again."
        yield Phrase(template, count(sampler.refreshed, "cached answer"))
    if sampler.versions_differ:
        yield Phrase("The two sides were answered by different versions of the model; run it again.")
    if comparison.policy.no_worse and decision.overall.baseline is None:
        yield Phrase(
            "no_worse compared nothing, since there is no baseline yet. It will from the next change."
        )
    if baseline is None:
        return
    if comparison.precaution and comparison.precaution not in _known_files(sampler):
        template = "This ran as a precaution: {} changed. If the code never reads it, add it to `ignore`."
        yield Phrase(template, comparison.precaution)
    if sampler.unsteady_request:
        yield volatile_remark(sampler.unsteady_request)
    before_files, now = baseline.variant.snapshot, comparison.reference
    files = (path for name in now.function_names for path in now.function(name).provider.named_files())
    if edited := sorted(
        {p for p in files if before_files.fingerprint(p) not in (None, now.snapshot.fingerprint(p))}
    ):
        yield Phrase("The code that checks the answers changed too: {}.", listed(edited))
    if comparison.sends_the_same(sampler.scheduler.cache):
        yield Phrase("Both sides send the model exactly the same, so their scores cannot differ.")
    elif comparison.candidate.variant.provider.calls_models and all(map(_ran_the_same, decision.results)):
        yield Phrase("The change altered no model request and no answer, so no case tests it.")
    pairs = zip((task.case for task in baseline.tasks), comparison.cases, strict=True)
    if renamed := sum(
        (old.variables, old.checks) != (new.variables, new.checks) for old, new in pairs if old != new
    ):
        template = (
            "{} changed along with the prompt, as when a label is renamed, so each side kept its version."
        )
        yield Phrase(template, count(renamed, "case"))


def _ran_the_same(result: CaseResult) -> bool:
    old, new = result.baseline[0].answer if result.baseline else None, result.candidate[0].answer
    if not (old and new and old.text == new.text):
        return False
    return sorted(digest(step.args) for step in old.steps) == sorted(digest(step.args) for step in new.steps)


def _known_files(sampler: Sampler) -> set[str]:
    """Those that the code of either side has been seen to read, or names."""
    cache = sampler.scheduler.cache
    return {path for each in sampler.comparison.variants for path in cache.code_files(each.responder)}


def _edits(sampler: Sampler, decision: Decision) -> list[Edit]:
    comparison = sampler.comparison
    earlier = {
        index: old
        for index, task in enumerate(comparison.baseline.tasks if comparison.baseline else ())
        if (old := task.earlier) and not (case := comparison.cases[index]).perturbed_from
        if (old.query, old.checks, old.settings) != (case.query, case.checks, case.settings)
    }
    answers = {(n, 0): answer for n in earlier if (answer := decision.results[n].candidate[0].answer)}
    then = sampler.grading.grade(answers, "old")
    return [Edit(decision.results[n], _redacted(earlier[n], comparison), then[n, 0]) for n, _ in answers]
