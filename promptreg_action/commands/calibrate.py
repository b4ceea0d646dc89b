"""`calibrate`: measures a suite's judge against labelled answers."""

from collections import defaultdict
from contextlib import closing
from pathlib import Path

from promptreg_action.checks.grading import Outcome
from promptreg_action.commands.workspace import Workspace
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.plan import Plan
from promptreg_action.comparison.sides import Side, Task
from promptreg_action.errors import UserError
from promptreg_action.records import Answer
from promptreg_action.report.calibration import Agreement, Calibration, Graded
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.files import Files, read_bytes
from promptreg_action.suite.golden.labelled import Labelled, load_labelled
from promptreg_action.suite.golden.rows import split_sheet
from promptreg_action.suite.judged_cases import NAME_A_JUDGE, check_judged_cases
from promptreg_action.verdict.policy import Policy


def calibrate(work: Workspace, file: str) -> Calibration:
    suite, variant = work.one_variant("calibrate")
    if variant.judge is None:
        raise UserError(f"suite '{suite.name}' has no judge", NAME_A_JUDGE, suite.origin.place())
    # From the disk: git need not know the file, and it may lie outside the repository.
    written, sheet = split_sheet(file)
    path = work.repo.relative(Path(written)) or Path(written).name
    files = Files(variant.snapshot.with_overlay({path: read_bytes(Path(written), work.repo.start)}))
    rows = load_labelled(files, path, sheet, suite.settings, suite.origin)
    check_judged_cases(suite, [row.case for row in rows])
    side = Side(variant, [Task(row.case) for row in rows])
    with closing(Comparison(suite, Policy(), variant, side, judge=variant.judge)) as comparison:
        plan = Plan.of(comparison, work.scheduler)
        items = [((n, 0), row.case, Outcome("pass", _answer(row, variant))) for n, row in enumerate(rows)]
        outcomes = plan.grading.judging.graded(items)
    if plan.check_jobs.judge_refusal:
        raise plan.check_jobs.judge_refusal
    by_check, clean = defaultdict(list), comparison.redactor.text
    for (case, answer, label), outcome in zip(rows, outcomes, strict=True):
        judged = None if outcome.error else outcome.status == "pass"
        reason = next(each.reason for each in outcome.judged if each.status == outcome.status)
        graded = Graded(case.name, case.place.line, clean(case.query), clean(answer), label, judged, reason)
        by_check["+".join(dict.fromkeys(check.key for check in case.checks))].append(graded)
    checks = [
        Agreement(name, [g for g in each if g.judged is not None], [g for g in each if g.judged is None])
        for name, each in by_check.items()
    ]
    return Calibration(variant.judge.settings.name, checks, plan.budget.calls)


def _answer(row: Labelled, variant: Variant) -> Answer:
    """Make an answer that holds the request of today's prompt, which `grounded_in: true` needs."""
    return Answer(row.answer, trace=lambda: {"prompt": {"assembled": variant.request(row.case).messages}})
