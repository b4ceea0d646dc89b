"""`promptreg render`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

from promptreg_action.cli import setup
from promptreg_action.errors import UserError, suggest
from promptreg_action.gate.sides import Side
from promptreg_action.inputs.config import choose_suites, load_suites
from promptreg_action.report import json_report
from promptreg_action.scoring.cases import Case
from promptreg_action.snapshots.repository import Repository
from promptreg_action.snapshots.snapshot import working_tree
from promptreg_action.text import visible


def run(arguments: argparse.Namespace) -> int:
    repo = Repository(Path.cwd())
    snapshot = working_tree(repo)
    suites = choose_suites(load_suites(snapshot, setup.config_path(repo, arguments.config)), arguments.suite)
    side, case = _find(arguments.case, [Side(snapshot, suite.origin, suite.settings) for suite in suites])
    body = side.provider.body(side.question(case).request)
    if arguments.format == "json":
        print(json_report.dump(body), end="")
    else:
        print("\n".join("\t".join(map(visible, line.split("\t"))) for line in _readable(body).split("\n")))
    return 0


def _find(name: str, sides: list[Side]) -> tuple[Side, Case]:
    everything = [(side, case) for side in sides for case in side.golden.cases]
    found = [(side, case) for side, case in everything if name in (case.id, case.address)]
    if not found:
        raise UserError(f"no case has the id '{name}'", suggest(name, (case.name for _, case in everything)))
    if len(found) > 1:
        choices = "; ".join(f"{case.name} --suite {side.origin.name}" for side, case in found)
        raise UserError(f"{len(found)} cases have the id '{name}'", f"Say which: {choices}")
    return found[0]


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
