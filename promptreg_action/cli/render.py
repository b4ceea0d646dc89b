"""`promptreg render`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

from promptreg_action.change.repository import Repository
from promptreg_action.change.snapshot import working_tree
from promptreg_action.cli import setup
from promptreg_action.comparison.lookup import locate_case
from promptreg_action.comparison.sides import Side
from promptreg_action.report import json_report
from promptreg_action.suite.config import choose_suites, load_suites
from promptreg_action.text import visible


def run(arguments: argparse.Namespace) -> int:
    repo = Repository(Path.cwd())
    snapshot = working_tree(repo)
    suites = choose_suites(load_suites(snapshot, setup.config_path(repo, arguments.config)), arguments.suite)
    sides = [Side(snapshot, suite.origin, suite.settings) for suite in suites]
    number, index = locate_case(arguments.case, [(side.origin.name, side.golden.cases) for side in sides])
    side = sides[number]
    body = side.provider.body(side.question(side.golden.cases[index]).request)
    if arguments.format == "json":
        print(json_report.dump(body), end="")
    else:
        print("\n".join("\t".join(map(visible, line.split("\t"))) for line in _readable(body).split("\n")))
    return 0


def _readable(body: dict[str, Any]) -> str:
    def text(value: object) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    lines = [f"{key}: {text(value)}" for key, value in body.items() if key not in ("system", "messages")]
    system = [{"role": "system", "content": body["system"]}] if "system" in body else []
    for message in [*system, *body["messages"]]:
        extra = {key: value for key, value in message.items() if key not in ("role", "content")}
        lines += [
            f"--- {message['role']} {text(extra) if extra else ''}".rstrip(),
            text(message.get("content")),
        ]
    return "\n".join(lines)
