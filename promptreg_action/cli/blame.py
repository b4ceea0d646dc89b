"""`promptreg blame`."""

from __future__ import annotations

import argparse
import sys

from promptreg_action.cli import check, output
from promptreg_action.errors import UserError


def run(arguments: argparse.Namespace) -> int:
    report = check.judge(arguments)
    if arguments.format != "patch":
        output.write(report, arguments.format)
        return 0
    patches = dict.fromkeys(suite.patch for suite in report.suites if suite.patch)
    if not patches:
        raise UserError(
            "there is no repair that passes the gate", "Run it without `--format patch` to see why."
        )
    sys.stdout.flush()
    sys.stdout.buffer.write("".join(patches).encode(errors="surrogateescape"))
    return 0
