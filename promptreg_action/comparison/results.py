"""Makes a suite's report from its findings, and adds the notes that belong to no rule."""

from collections.abc import Iterator

from promptreg_action.comparison.measurements import Measurements, redacted_case
from promptreg_action.comparison.samples import Samples
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.report.model import Edit, SuiteReport
from promptreg_action.report.traces import frozen_remarks
from promptreg_action.verdict.findings import combine, standing


def suite_report(measured: Measurements) -> SuiteReport:
    samples, comparison, findings = measured.samples, measured.comparison, standing(measured.findings)
    budget, clean = samples.plan.budget, comparison.redactor.text
    candidate, baseline = comparison.candidate.variant, comparison.baseline
    edited_path, edited_line = comparison.edited_place()
    notes = (*comparison.notes, *_notes(measured))
    return SuiteReport(
        name=comparison.suite.name,
        verdict=combine(findings),
        findings=[each._replace(notes=[line.mapped(clean) for line in each.notes]) for each in findings],
        acceptances_given=comparison.acceptances,
        judge=comparison.judge.settings.name if comparison.judge and comparison.is_judged else None,
        prompt_path=edited_path,
        edited_line=edited_line,
        builds_its_own_requests=candidate.subject.builds_its_own_requests,
        calls=budget.calls,
        cap_reached=budget.most if budget.capped else None,
        notes=[each.mapped(clean) for each in notes],
        baseline_error=clean(str(samples.baseline_error))
        if samples.baseline_error and measured.has_baseline
        else None,
        loosenings=[*comparison.loosenings, *(line for each in findings for line in each.loosenings)],
        loosenings_wait=comparison.loosenings_wait,
        edits=_edits(measured),
        not_run=comparison.not_run,
        is_deterministic=comparison.is_deterministic,
        edited_files=comparison.edited_files,
        redact=comparison.redactor.value,
        prices=(baseline and baseline.variant.prices(candidate), candidate.model.prices),
    )


def _notes(measured: Measurements) -> Iterator[Phrase]:
    samples, results = measured.samples, measured.results()
    comparison, baseline = samples.comparison, samples.comparison.baseline
    if comparison.is_adopted and not measured.has_baseline:
        before, _ = samples.first[0, 0]
        yield Phrase("The earlier prompt does not run in this new suite: {}", str(before.error))
    elif samples.baseline_error and any(result.before != "error" for result in results):
        template = "The baseline does not run ({}). Only its cached answers were compared."
        yield Phrase(template, str(samples.baseline_error))
    yield from frozen_remarks([r for n, r in enumerate(results) if n in samples.plan.frozen and not r.tied])
    if samples.plan.distrusts_cache:
        yield Phrase("The baseline no longer answers as it did when it was cached, so it was run again.")
    if samples.refreshed:
        template = "The version behind the model's name has changed, so {} had to be requested again."
        yield Phrase(template, count(samples.refreshed, "cached answer"))
    if samples.versions_differ:
        yield Phrase("The two sides were answered by different versions of the model; run it again.")
    if baseline is None:
        return
    # A file that reaches the model through a build is never read, and must not be ignored.
    is_built = comparison.candidate.variant.withheld or any(
        each.leads and each.verdict.exit_code for each in measured.findings
    )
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
    """List the files that the code of either side has been seen to read, or names."""
    record = samples.plan.scheduler.files
    return {path for each in samples.comparison.variants for path in record.code_files(each.responder)}


def _edits(measured: Measurements) -> list[Edit]:
    samples, comparison, results = measured.samples, measured.comparison, measured.results()
    earlier = {
        index: old
        for index, task in enumerate(comparison.baseline.tasks if comparison.baseline else ())
        if (old := task.earlier) and not (case := comparison.cases[index]).perturbed_from
        if (old.query, old.checks, old.settings) != (case.query, case.checks, case.settings)
    }
    answers = {(n, 0): answer for n in earlier if (answer := results[n].candidate[0].answer)}
    then = samples.plan.grading.grade(answers, "old")
    return [Edit(results[n], redacted_case(earlier[n], comparison), then[n, 0]) for n, _ in answers]
