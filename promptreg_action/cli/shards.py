"""`--shard` and `--answers`: hands answers from the jobs that gather them to the one that judges."""

from __future__ import annotations

import argparse
from pathlib import Path

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.cli.writing import replacing
from promptreg_action.comparison.check import plans_to_run
from promptreg_action.comparison.planning import Planner
from promptreg_action.comparison.shards import gather
from promptreg_action.digest import digest
from promptreg_action.engine.cache import Cache
from promptreg_action.engine.collect import Collector
from promptreg_action.engine.recordings import read_recording, to_text
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, count
from promptreg_action.text import visible


def run_shard(planner: Planner, collector: Collector, arguments: argparse.Namespace) -> int:
    number, shards = arguments.shard
    plans = plans_to_run(planner, only=arguments.suite, everything=arguments.all)
    try:
        got = gather(plans, collector, number, shards)
    finally:  # what arrived before a fault need not be paid for again
        if arguments.answers:
            name = f"shard-{number}-of-{shards}-{digest([planner.config_path, arguments.suite])[:8]}.jsonl"
            with replacing(Path(arguments.answers, name)) as target:
                target.write(to_text(collector.cache.used.values()).encode())
    left = f" {count(got.unanswered, 'request')} got no answer, and will be made again." * bool(
        got.unanswered
    )
    print(f"promptreg: shard {number}/{shards}: {count(got.live, 'call')}, {got.cached} cached.{left}")
    if warning := collector.cache.store.warning:
        print(warning.render(visible))
    print("This is no verdict: run the check once the shards have ended.")
    return 0


def take_in(folder: str, cache: Cache, snapshot: Snapshot) -> list[Phrase]:
    """Gives notes. A shard that is missing or damaged costs only its calls."""
    files, notes = sorted(Path(folder).rglob("shard-*.jsonl")), []
    for file in files:
        try:
            entries = read_recording(snapshot.with_overlay({file.name: file.read_bytes()}), file.name)
            cache.take_in(entries, keep=True)
        except (UserError, OSError) as error:
            notes.append(Phrase("A shard's answers were passed over ({}).", str(error)))
    return notes if files else [Phrase("No shard left answers in {}.", folder)]
