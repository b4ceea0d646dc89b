"""The command line's shape."""

import argparse
import sys
from collections.abc import Callable, Sequence

from promptreg_action.cli import argument_types as types
from promptreg_action.cli.conflicts import refuse_conflicts
from promptreg_action.cli.parser import EXIT_CODES, Parser, UsageError, format_named_in, list_of_commands
from promptreg_action.report import formats_for
from promptreg_action.suite.provider_registry import PROVIDERS


def parse(argv: list[str] | None) -> argparse.Namespace:
    try:
        return _parse(argv)
    except UsageError as error:
        error.format_name = format_named_in(sys.argv[1:] if argv is None else argv)
        raise


def _add_format(command: argparse.ArgumentParser, names: Sequence[str]) -> None:
    command.add_argument("--format", choices=names, default="terminal", help="the format of the output")


def _parse(argv: list[str] | None) -> argparse.Namespace:
    parser = Parser(
        prog="promptreg",
        usage="promptreg [-h] [--version] COMMAND ...",
        epilog=EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=types.Version, nargs=0, help="print the version and exit")
    commands = parser.add_subparsers(
        dest="command", required=True, metavar="COMMAND", prog="promptreg", help=argparse.SUPPRESS
    )
    summaries: dict[str, str] = {}

    def command(name: str, summary: str, *examples: str, has_suites: bool = True) -> argparse.ArgumentParser:
        summaries[name] = summary
        sub = commands.add_parser(
            name,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog="examples:\n" + "\n".join(f"  promptreg {name} {example}" for example in examples),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,  # an abbreviation that works today would break when a flag is added
        )
        sub.add_argument("--config", metavar="PATH", help="default: promptreg.yaml at the repository's root")
        if has_suites:
            sub.add_argument(
                "--suite", metavar="NAME", action="append", default=[], help="only this suite; repeatable"
            )
        return sub

    _add_setup_commands(command)
    _add_verdict_commands(command)
    _add_golden_set_commands(command)
    _add_coverage_commands(command)
    _add_trace_commands(command)
    parser.set_defaults(offline=False, no_cache=False, suite=[], shard=None, answers=None, format=None)
    purpose = "Blocks a prompt or application change that makes an important category worse."
    parser.description = f"{purpose}\n\n{list_of_commands(summaries)}"

    arguments = parser.parse_args(argv)
    refuse_conflicts(arguments, parser, commands.choices)
    return arguments


def _add_setup_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    init = command(
        "init",
        "write the config, the first cases, the hook and the workflow",
        "-- npm run dev",
        '-- python cli.py "a question"',
        "",
        "--prompt app/prompts.py:SYSTEM --golden cases.xlsx --model gpt-4o-mini",
        "--queries queries.txt",
        has_suites=False,
    )
    init.add_argument(
        "watched", nargs="*", metavar="COMMAND", help="after --: your application's usual command, to watch"
    )
    init.add_argument(
        "--yes", action="store_true", help="with COMMAND: ask nothing, and never run a tool again"
    )
    subject = init.add_mutually_exclusive_group()
    subject.add_argument("--prompt", metavar="FILE[:KEY]", help="the prompt to test")
    subject.add_argument(
        "--app", metavar="FILE:NAME", help="test a whole application: FILE:FUNCTION or FILE:/ROUTE"
    )
    cases = init.add_mutually_exclusive_group()
    cases.add_argument("--golden", metavar="FILE", help="default: the likeliest")
    cases.add_argument(
        "--queries",
        metavar="FILE",
        help="one on each line; they are sent to the model, and become draft cases",
    )
    init.add_argument("--provider", choices=PROVIDERS)
    init.add_argument("--model", metavar="NAME", help="default: the one that the repository's code names")
    init.add_argument("--judge", metavar="NAME", help="the model that grades prose; default: the same one")
    init.add_argument(
        "--suite", metavar="NAME", action="append", default=[], help="with --queries: the suite to draft for"
    )
    init.add_argument("--base-url", metavar="URL", help="of a compatible server")

    command("schema", "print the config's JSON Schema", "> promptreg.schema.json", has_suites=False)

    convert = command(
        "import",
        "convert another tool's suite, or draft cases from production logs",
        "promptfoo promptfooconfig.yaml",
        "logs traces.jsonl --size 100",
    )
    convert.add_argument("tool", choices=("promptfoo", "logs"))
    convert.add_argument("source", metavar="FILE", help="promptfoo's config, or the logs")
    convert.add_argument(
        "--size", type=types.positive, metavar="N", help="for logs: how many cases (default: 50)"
    )
    convert.add_argument(
        "--turns",
        action="store_true",
        help="for logs: send the user's earlier messages again, in place of a history",
    )
    convert.set_defaults(command="convert")  # `import` cannot name a module


def _add_verdict_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    check = command(
        "check",
        "run the cases on the old and the new version, and give a verdict",
        "--staged",
        "--base main",
        "--case refund-1",
    )
    blame = command(
        "blame",
        "search further for the words that broke a change",
        "--base main",
        "--format patch | git apply",
    )
    for sub in (check, blame):
        revisions = sub.add_mutually_exclusive_group()
        revisions.add_argument(
            "--staged", action="store_true", help="check the staged changes, as the hook does"
        )
        revisions.add_argument(
            "--base", metavar="REV", help="check what changed since the merge base with REV"
        )
        sub.add_argument("--head", metavar="REV", help="with --base: check REV instead of the working tree")
    blame.add_argument(
        "--calls", type=types.positive, metavar="N", help="the search's budget (default: ten times check's)"
    )
    _add_format(blame, [*formats_for(), "patch"])
    command("pin", "write how each case does now, so that small losses cannot add up", "", "--suite router")
    drift = command("drift", "ask the model afresh, and compare with the pin", "", "--format json")
    _add_format(drift, formats_for())
    for sub in (check, blame, drift):
        sub.add_argument(
            "-v",
            "--verbose",
            action="store_true",
            help="print all categories and notes, the statistics, and up to 100 cases",
        )
    command("view", "open the last run in a browser, with every answer", "", has_suites=False)
    check.add_argument("--all", action="store_true", help="also run suites in which nothing changed")
    check.add_argument("--full", action="store_true", help="run every case, even with early_stopping")
    check.add_argument(
        "--case", metavar="ID", action="append", help="try only this case, and give no verdict; repeatable"
    )

    compare = command(
        "compare",
        "compare several commits, prompts or models with the first",
        "v1.0 main",
        "--prompts a.md b.md c.md",
        "--models gpt-4.1 gpt-4.1-mini --prices 2,8 0.4,1.6",
    )
    compare.add_argument("revisions", metavar="REV", nargs="*", help="two or more commits")
    compare.add_argument(
        "--prompts", metavar="FILE", nargs="+", default=[], help="two or more prompt files instead"
    )

    compare.add_argument(
        "--models",
        metavar="NAME",
        nargs="+",
        default=[],
        help="two or more models instead; NAME or PROVIDER:NAME",
    )
    compare.add_argument(
        "--prices",
        metavar="IN,OUT",
        nargs="+",
        type=types.prices,
        default=[],
        help="of each model, for a million tokens",
    )

    history = command("history", "score a suite's past commits on today's golden set", "-n 12")
    history.add_argument("revision", metavar="REV", nargs="?", default="HEAD", help="go back from here")
    history.add_argument(
        "-n",
        "--max-count",
        type=types.positive,
        default=8,
        metavar="N",
        help="how many versions (default: 8)",
    )

    accept = command(
        "accept",
        "record that the losses of a blocked change are intended",
        '--reason "Cards matter more now"',
    )
    accept.add_argument(
        "--reason", required=True, type=types.reason, metavar="TEXT", help="shown to reviewers"
    )
    accepted = accept.add_mutually_exclusive_group()
    accepted.add_argument("--staged", action="store_true", help="the change in the index")
    accepted.add_argument("--base", metavar="REV", help="the change since the merge base with REV")

    github = command(
        "github", "check the change of a GitHub Actions event, and publish the result", "--check-run true"
    )
    github.add_argument(
        "--base", metavar="REV", help="compare with the merge base with REV, whatever the event"
    )
    for flag, default, meaning in (
        ("--comment", True, "keep a comment on the pull request"),
        ("--status", True, "post a commit status"),
        ("--check-run", False, "post a check run"),
        ("--offline", False, "use the committed recordings, and trust whoever made them"),
        ("--allow-missing-key", False, "exit 0 where a suite cannot run because its API key is missing"),
    ):
        explained = f"{meaning} (default: {str(default).lower()})"
        github.add_argument(
            flag,
            type=types.switch,
            nargs="?",
            const=True,
            default=default,
            metavar="true|false",
            help=explained,
        )

    for sub in (check, github):
        sub.add_argument("--no-blame", action="store_true", help="on a block, do not look for the cause")
        sub.add_argument(
            "--shard",
            type=types.shard,
            metavar="I/N",
            help="only fetch part I of N of the answers, and give no verdict",
        )
        sub.add_argument("--answers", metavar="DIR", help="where shards leave their answers, for the check")
    for sub, kind in ((check, ""), (compare, "comparison"), (history, "history")):
        _add_format(sub, formats_for(kind))
        sub.add_argument("--dry-run", action="store_true", help="count the calls, and make none")
    for sub in (check, blame, compare, history, drift, github):
        sub.add_argument("--no-cache", action="store_true", help="neither read nor store answers")

    render = command(
        "render", "print the exact request for a case, without sending it", "NQ_01 --format json"
    )
    render.add_argument("case", metavar="CASE", help="the case's id, or FILE:ID")
    _add_format(render, ("terminal", "json"))

    for sub in (check, blame):
        sub.add_argument(
            "--offline", action="store_true", help="use the committed recordings, and call no model"
        )


def _add_golden_set_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    lint = command("lint", "find problems in the golden sets, with no model call", "", "--format json")
    lint.add_argument("--staged", action="store_true", help="the index, and only suites that it changes")
    _add_format(lint, ("terminal", "json"))

    calibrate = command("calibrate", "measure the judge against labelled answers", "labelled.jsonl")
    calibrate.add_argument(
        "file", metavar="FILE", help="cases that also have an `answer`, and a `label`: pass or fail"
    )
    _add_format(calibrate, formats_for("calibration"))
    calibrate.add_argument("--no-cache", action="store_true", help="neither read nor store grades")

    command("noise", "print a copy of each case with typos and the like, as JSON Lines", "> perturbed.jsonl")

    add = command(
        "add", "append a case to a golden set", '--category fraud --query "Not my payment" --expected fraud'
    )
    add.add_argument("--file", metavar="PATH", help="default: the golden file that holds the category")
    add.add_argument("--id", help="default: the next free one")
    for flag in ("--category", "--query", "--expected-intent", "--failure-mode"):
        add.add_argument(flag, metavar="TEXT")
    for flag in ("--expected", "--expected-patterns", "--must-not-contain"):
        add.add_argument(flag, metavar="TEXT", action="append", help="repeatable")
    add.add_argument("--must-pass", action="store_const", const=True, help="block any change that breaks it")
    add.add_argument("--json", metavar="OBJECT", default="{}", help="any other keys of the case")


def _add_coverage_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    coverage = command("coverage", "show which instructions of the prompt no case tests", "", "--dry-run")
    _add_format(coverage, formats_for("coverage"))
    coverage.add_argument("--dry-run", action="store_true", help="estimate the calls, and make none")
    suggest = command("suggest", "draft cases for the instructions that no case tests", "")
    for sub in (coverage, suggest):
        sub.add_argument(
            "--calls", type=types.positive, metavar="N", help="the budget for finding what is untested"
        )
        sub.add_argument("--yes", action="store_true", help="run an application's tools without asking")
        sub.add_argument("--no-cache", action="store_true", help="neither read nor store answers")


def _add_trace_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    replay = command(
        "replay", "run a case again with its recorded tool and retrieval results", "refund-1 --explain"
    )
    replay.add_argument("case", metavar="CASE", help="the case's id, or FILE:ID")
    replay.add_argument(
        "--from", dest="revision", metavar="REV", default="HEAD", help="whose run (default: HEAD)"
    )
    modes = replay.add_mutually_exclusive_group()
    inputs = ("retrieval", "tools", "clock", "prompt", "model", "code")
    modes.add_argument(
        "--thaw",
        choices=inputs,
        action="append",
        default=[],
        help="use today's version of this, not the recorded one; repeatable",
    )
    modes.add_argument(
        "--explain", action="store_true", help="try today's version of each input in turn, and name the cause"
    )

    trace = command(
        "trace", "show a run's trace, or where two diverge", "show refund-1", "diff refund-1@HEAD refund-1"
    )
    trace.add_argument("action", choices=("show", "diff"))
    trace.add_argument("runs", metavar="RUN", nargs="+", help="CASE, CASE@REV, a run id, or a .json file")
    for sub in (replay, trace):
        sub.add_argument(
            "--offline", action="store_true", help="take the run from the recordings, not the cache"
        )

    record = command(
        "record", "write the old and the new answers to a file that can be committed", "--base main"
    )
    record.add_argument("--base", metavar="REV", help="the baseline is the merge base with REV, not HEAD")
    record.add_argument("--keep", action="store_true", help="also keep the answers that it already holds")

    cache = command("cache", "show the cache's size, or prune it", "", "prune --max-age-days 7")
    cache.add_argument("action", choices=("show", "prune"), nargs="?", default="show")
    for flag in ("--max-age-days", "--max-mb"):
        cache.add_argument(
            flag, type=types.not_negative, metavar="N", help="for prune; default: as the config says"
        )
    for sub in (replay, trace, cache):
        _add_format(sub, ("terminal", "json"))
