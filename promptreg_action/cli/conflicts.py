"""Refuses flags that do not go together, where argparse cannot express the rule."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping

from promptreg_action.report import formats_for


def refuse_conflicts(
    arguments: Namespace, parser: ArgumentParser, commands: Mapping[str, ArgumentParser]
) -> None:
    if getattr(arguments, "head", None) is not None and arguments.base is None:
        commands[arguments.command].error("--head needs --base")
    if getattr(arguments, "dry_run", False) and arguments.format not in formats_for("dry_run"):
        parser.error(f"--dry-run has no {arguments.format} format")
    if getattr(arguments, "dry_run", False) and arguments.offline:
        parser.error("--offline makes no call, so --dry-run has none to count")
    if arguments.shard and (arguments.offline or getattr(arguments, "dry_run", False)):
        parser.error("--shard makes calls, so it goes with neither --offline nor --dry-run")
    if arguments.shard and arguments.format not in (None, "terminal"):
        parser.error("--shard gives no report, so it takes no --format")
    if arguments.shard and arguments.no_cache and not arguments.answers:
        parser.error("--shard with --no-cache needs --answers, or its answers would be lost")
    if arguments.command == "check" and arguments.case:
        if arguments.dry_run or arguments.shard or arguments.answers or arguments.full:
            commands["check"].error("--case goes with none of --dry-run, --shard, --answers and --full")
        if arguments.format not in formats_for("tried_cases"):
            commands["check"].error(f"--case has no {arguments.format} format")
    if getattr(arguments, "tool", None) == "promptfoo" and (
        arguments.size or arguments.suite or arguments.turns
    ):
        parser.error("--size, --suite and --turns go with `import logs` only")
    if arguments.command == "init" and arguments.watched:
        for flag in ("--prompt", "--app", "--golden", "--queries", "--provider", "--model", "--suite"):
            if getattr(arguments, flag[2:]):
                parser.error(f"{flag} does not go with a command to watch")
    if arguments.command == "compare":
        given = list(filter(None, (arguments.revisions, arguments.prompts, arguments.models)))
        if len(given) != 1 or len(given[0]) < 2:
            commands["compare"].error(
                "give two or more revisions, or two or more --prompts, or two or more --models"
            )
        if arguments.prices and len(arguments.prices) != len(arguments.models):
            commands["compare"].error("--prices needs one IN,OUT for each of --models")
