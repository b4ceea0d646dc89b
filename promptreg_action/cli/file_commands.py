"""The commands that set a suite up, or look at its cases or the cache."""

import json
import re
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from promptreg_action.cli import output
from promptreg_action.commands import cases
from promptreg_action.commands.workspace import Workspace
from promptreg_action.engine.store import cache_path
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, count
from promptreg_action.sandbox.trees import remove_kept_trees
from promptreg_action.suite.config import load_config
from promptreg_action.text import readable_json, visible

_CASE_FLAGS = (
    "id category query expected expected_intent expected_patterns must_not_contain failure_mode must_pass"
)


def init(work: Workspace, arguments: Namespace) -> int:
    from promptreg_action.commands.init import init
    from promptreg_action.onboarding.init.subjects import Choices

    if arguments.watched:
        from promptreg_action.cli.watch_command import init_by_watching

        return init_by_watching(work, arguments)
    told = {"provider": arguments.provider, "name": arguments.model, "base_url": arguments.base_url}
    model = {key: value for key, value in told.items() if value}
    choices = Choices(
        arguments.prompt, arguments.app, arguments.golden, arguments.queries, model, arguments.judge, _ask
    )
    return output.say(init(work, choices))


def _ask(question: str, options: Sequence[str]) -> int | None:
    if not (sys.stdin and sys.stdin.isatty()):
        return None
    numbered = (f"{number:3}. {visible(option)}" for number, option in enumerate(options, 1))
    print(question, *numbered, "Its number: ", sep="\n", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline().strip()
    return int(answer) - 1 if answer.isdecimal() and 1 <= int(answer) <= len(options) else None


def convert(work: Workspace, arguments: Namespace) -> int:
    from promptreg_action.commands.convert import import_promptfoo
    from promptreg_action.commands.logs import import_logs

    if arguments.tool == "logs":
        return output.say(import_logs(work, arguments.source, arguments.size, as_turns=arguments.turns))
    return output.say(import_promptfoo(work, arguments.source))


def add(work: Workspace, arguments: Namespace) -> int:
    from promptreg_action.commands.add import add

    given = {key: value for key in _CASE_FLAGS.split() if (value := getattr(arguments, key)) is not None}
    return output.say(add(work, given, arguments.json, arguments.file))


def schema(work: Workspace, arguments: Namespace) -> int:
    print(files("promptreg_action").joinpath("promptreg.schema.json").read_text(encoding="utf-8"), end="")
    return 0


def lint(work: Workspace, arguments: Namespace) -> int:
    by_suite = cases.lint(work, staged=arguments.staged)
    found = [(suite, finding) for suite, findings in by_suite.items() for finding in findings]
    errors = sum(finding.level == "error" for _, finding in found)
    lines = [Phrase(f"{{}}: {f.level}: {{}} [{f.rule}]", str(f.place), f.message) for _, f in found]
    totals = count(errors, "error"), count(len(found) - errors, "warning"), count(len(by_suite), "suite")
    as_json = [
        {
            "suite": suite,
            **place._asdict(),
            "case": case,
            "level": level,
            "rule": rule,
            "message": str(message),
        }
        for suite, (place, level, rule, message, case) in found
    ]
    output.write_lines([*lines, Phrase("{} and {} in {}.", *totals)], {"findings": as_json}, arguments.format)
    return 1 if errors else 0


def noise(work: Workspace, arguments: Namespace) -> int:
    sys.stdout.write("".join(f"{readable_json(case)}\n" for case in cases.perturbed_cases(work)))
    return 0


def render(work: Workspace, arguments: Namespace) -> int:
    body = cases.request_body(work, arguments.case)
    if arguments.format == "json":
        return output.write_lines([], body, "json", schema=False)
    print("\n".join("\t".join(map(visible, line.split("\t"))) for line in _readable(body).split("\n")))
    return 0


def _readable(body: dict[str, Any]) -> str:
    def text(value: object) -> str:
        whole = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return re.sub(r"([\w+/]{24})[\w+/]{2000,}=*", r"\1...", whole, flags=re.ASCII)  # a file's content

    lines = [
        f"{key}: {text(value)}" for key, value in body.items() if key not in ("system", "messages", "input")
    ]
    system = [{"role": "system", "content": body["system"]}] if "system" in body else []
    for message in [*system, *body.get("messages", body.get("input", ()))]:
        extra = {key: value for key, value in message.items() if key not in ("role", "content")}
        lines += [
            f"--- {message.get('role', 'item')} {text(extra) if extra else ''}".rstrip(),
            text(message.get("content")),
        ]
    return "\n".join(lines)


def cache(work: Workspace, arguments: Namespace) -> int:
    removed, lines, path = 0, [], str(cache_path(work.repo))
    if arguments.action == "prune":
        limits = load_config(work.tree, work.config_path()).cache
        days = limits.max_age_days if arguments.max_age_days is None else arguments.max_age_days
        removed = work.store.prune(days, limits.max_mb if arguments.max_mb is None else arguments.max_mb)
        lines.append(Phrase("Removed {}.", count(removed, "answer")))
        if copies := remove_kept_trees(unused_for_days=0):
            lines.append(Phrase("Removed {} with a copy of some revision.", count(copies, "folder")))
    answers, size, oldest = work.store.contents()
    if work.store.warning:
        raise UserError(str(work.store.warning), "It was left as it is.")
    age = f"; the oldest is {(time.time() - oldest) / 86400:.0f} days old" if oldest else ""
    lines.append(Phrase(f"{{}}: {{}} in {size / 1e6:.1f} MB{age}.", path, count(answers, "answer")))
    data = {"path": path, "answers": answers, "bytes": size, "removed": removed}
    return output.write_lines(lines, data, arguments.format)
