"""The commands that judge a change. Each imports what only it needs, since `check` runs on every commit."""

import sys
from argparse import Namespace
from dataclasses import replace

from promptreg_action.cli import output
from promptreg_action.commands import check as checking
from promptreg_action.commands.check import Revisions
from promptreg_action.commands.workspace import Workspace
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase
from promptreg_action.report.model import BlameEffort, Report
from promptreg_action.verdict.verdicts import Verdict, worst


def check(work: Workspace, arguments: Namespace) -> int:
    revisions, everything = Revisions(arguments.staged, arguments.base, arguments.head), arguments.all
    if arguments.case:
        from promptreg_action.commands.try_cases import try_cases

        output.write(tried := try_cases(work, revisions, arguments.case), arguments.format, "tried_cases")
        return tried.exit_code
    if arguments.dry_run or arguments.shard:
        from promptreg_action.commands import shards, suites

        changed = suites.changed_suites(work, *revisions.find(work))
        if arguments.shard:
            return output.say(
                shards.gather(work, changed, arguments.shard, arguments.answers, everything=everything)
            )
        shards.take_in(work, arguments.answers)
        return output.write(shards.dry_run(work, changed, everything=everything), arguments.format, "dry_run")
    effort = None if arguments.no_blame else BlameEffort(has_time_limit=arguments.staged)
    report = checking.check(
        work,
        revisions,
        everything=everything,
        full=arguments.full,
        blame=effort,
        shard_answers=arguments.answers,
    )
    _present(work, report, arguments)
    return report.verdict.exit_code


def _present(work: Workspace, report: Report, arguments: Namespace) -> None:
    invocation = replace(report.invocation, verbose=arguments.verbose)
    output.present(work, replace(report, invocation=invocation), arguments.format)


def blame(work: Workspace, arguments: Namespace) -> int:
    revisions = Revisions(arguments.staged, arguments.base, arguments.head)
    report = checking.check(work, revisions, blame=BlameEffort(is_deep=True, calls=arguments.calls))
    if arguments.format != "patch":
        _present(work, report, arguments)
        return 0
    if not (patches := dict.fromkeys(suite.patch for suite in report.suites if suite.patch)):
        raise UserError(
            "there is no repair that passes the gate", "Run it without `--format patch` to see why."
        )
    sys.stdout.flush()
    sys.stdout.buffer.write("".join(patches).encode(errors="surrogateescape"))
    return 0


def compare(work: Workspace, arguments: Namespace) -> int:
    from promptreg_action.commands.compare import of_models, versions

    if arguments.models:
        chosen = of_models(work, arguments.models, arguments.prices)
    else:
        chosen = versions(work, arguments.revisions, arguments.prompts)
    if arguments.dry_run:
        return output.write(chosen.forecasts(work), arguments.format, "dry_run")
    output.present(work, reports := chosen.reports(work), arguments.format, "comparison")
    return worst(report.verdict for report in reports).exit_code


def history(work: Workspace, arguments: Namespace) -> int:
    from promptreg_action.commands.compare import history, history_forecasts

    if arguments.dry_run:
        return output.write(
            history_forecasts(work, arguments.revision, arguments.max_count), arguments.format, "dry_run"
        )
    output.present(work, history(work, arguments.revision, arguments.max_count), arguments.format, "history")
    return 0


def view(work: Workspace, arguments: Namespace) -> int:
    import webbrowser

    from promptreg_action.commands.last_run import last_page

    address = last_page(work).as_uri()
    output.say([Phrase("The page of the last run: {}", address)])
    webbrowser.open(address)
    return 0


def calibrate(work: Workspace, arguments: Namespace) -> int:
    from promptreg_action.commands.calibrate import calibrate

    output.write(calibration := calibrate(work, arguments.file), arguments.format, "calibration")
    return Verdict.INCONCLUSIVE.exit_code if any(each.errors for each in calibration.checks) else 0


def accept(work: Workspace, arguments: Namespace) -> int:
    from promptreg_action.commands.accept import accept

    return output.say(accept(work, Revisions(arguments.staged, arguments.base), arguments.reason.strip()))


def record(work: Workspace, arguments: Namespace) -> int:
    from promptreg_action.commands.record import record

    code = 0
    for recorded in record(work, arguments.base, keep=arguments.keep):
        output.say(recorded.lines)
        code = code if recorded.gives_a_verdict else Verdict.INCONCLUSIVE.exit_code
    return code


def pin(work: Workspace, arguments: Namespace) -> int:
    from promptreg_action.commands.pin import pin

    code = 0
    for step in pin(work):
        output.say(step.lines)
        code = code if step.is_written else Verdict.INCONCLUSIVE.exit_code
    return code


def drift(work: Workspace, arguments: Namespace) -> int:
    from promptreg_action.commands.pin import drift

    _present(work, report := drift(work), arguments)
    return report.verdict.exit_code
