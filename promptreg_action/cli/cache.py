"""`promptreg cache`."""

from __future__ import annotations

import argparse
import time
from contextlib import closing
from pathlib import Path

from promptreg_action.change.repository import Repository
from promptreg_action.change.snapshot import working_tree
from promptreg_action.cli import output, setup
from promptreg_action.engine.store import Store, cache_path
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, count
from promptreg_action.suite.config import load_config


def run(arguments: argparse.Namespace) -> int:
    repo, lines = Repository(Path.cwd()), []
    with closing(Store(path := cache_path(repo))) as store:
        removed = 0
        if arguments.action == "prune":
            limits = load_config(working_tree(repo), setup.config_path(repo, arguments.config)).cache
            days, megabytes = arguments.max_age_days, arguments.max_mb
            removed = store.prune(
                limits.max_age_days if days is None else days,
                limits.max_mb if megabytes is None else megabytes,
            )
            lines.append(Phrase("Removed {}.", count(removed, "answer")))
        answers, size, oldest = store.contents()
    if store.warning:
        raise UserError(str(store.warning), "It was left as it is.")
    age = f"; the oldest is {(time.time() - oldest) / 86400:.0f} days old" if oldest else ""
    lines.append(Phrase(f"{{}}: {{}} in {size / 1e6:.1f} MB{age}.", str(path), count(answers, "answer")))
    output.write_lines(
        lines, {"path": str(path), "answers": answers, "bytes": size, "removed": removed}, arguments.format
    )
    return 0
