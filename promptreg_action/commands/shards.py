"""Gets one share of the first answers, so that several machines can do the work, or only counts them."""

from collections.abc import Sequence
from contextlib import closing
from itertools import cycle
from pathlib import Path

from promptreg_action.commands.suites import comparisons_to_run
from promptreg_action.commands.workspace import Workspace
from promptreg_action.commands.writing import replacing
from promptreg_action.comparison.call_counts import forecasts, over_the_cap
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.plan import Plan
from promptreg_action.comparison.samples import Samples
from promptreg_action.comparison.selection import ChangedSuites
from promptreg_action.comparison.spot_checks import distrusting_the_cache, spot_check_refutes_cache
from promptreg_action.digest import digest
from promptreg_action.engine.recordings import from_text, to_text
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, count
from promptreg_action.report.model import Forecast
from promptreg_action.suite.files import read_text


def dry_run(work: Workspace, suites: ChangedSuites, *, everything: bool) -> list[Forecast]:
    return forecasts(
        [Plan.of(c, work.scheduler) for c in comparisons_to_run(work, suites, everything=everything)]
    )


def gather(
    work: Workspace, suites: ChangedSuites, shard: tuple[int, int], folder: str | None, *, everything: bool
) -> list[Phrase]:
    comparisons, unanswered = comparisons_to_run(work, suites, everything=everything), 0
    plans = [Plan.of(comparison, work.scheduler) for comparison in comparisons]
    try:
        for samples, indexes in zip(map(Samples, plans), _shares(comparisons, *shard), strict=True):
            unanswered += _unanswered(samples, indexes) if indexes and not over_the_cap(samples) else 0
    finally:  # what arrived before an error need not be paid for again
        if folder:
            name = f"shard-{shard[0]}-of-{shard[1]}-{digest([suites.config_path, work.only])[:8]}.jsonl"
            with replacing(Path(folder, name)) as target:
                target.write(to_text(work.scheduler.cache.take_used()[0]).encode())
    live, cached = sum(each.budget.live for each in plans), sum(each.budget.cached for each in plans)
    left = f" {count(unanswered, 'request')} got no answer, and will be made again." if unanswered else ""
    summary = Phrase(
        f"promptreg: shard {{}}/{{}}: {{}}, {{}} cached.{left}", *shard, count(live, "call"), cached
    )
    return [
        summary,
        *work.warnings(),
        Phrase("This is no verdict: run the check once the shards have ended."),
    ]


def _unanswered(samples: Samples, indexes: list[int]) -> int:
    with closing(samples.comparison) as comparison:
        samples = samples.with_first(indexes)
        if spot_check_refutes_cache(samples):  # the run that judges cannot tell these answers from old ones
            samples = distrusting_the_cache(samples).with_first(indexes)
    return sum(not each.answer for pair in samples.first.values() for each in pair[not comparison.baseline :])


def _shares(comparisons: Sequence[Comparison], number: int, shards: int) -> list[list[int]]:
    """Deal the requests round. What is cached plays no part, since each machine may have another cache.

    A case keeps both its sides in one shard: the candidate may need the baseline's recorded inputs.
    """
    turns, shares = cycle(range(1, shards + 1)), []
    for comparison in comparisons:
        alike: dict[tuple[bool, str], list[int]] = {}
        variant, baseline = comparison.candidate.variant, comparison.baseline
        for index, task in enumerate(comparison.candidate.tasks):
            needs_one_call = not baseline or baseline.tasks[index].is_tied
            messages = None if task.error else variant.request(task.case).messages
            alike.setdefault((needs_one_call, digest(messages)), []).append(index)
        dealt = zip(sorted(alike), turns, strict=False)
        shares.append(sorted(index for key, turn in dealt if turn == number for index in alike[key]))
    return shares


def take_in(work: Workspace, folder: str | None) -> list[Phrase]:
    """Add the shards' answers to the cache, and return notes.

    A missing or damaged shard costs only its calls.
    """
    files, notes = sorted(Path(folder).rglob("shard-*.jsonl")) if folder else [], []
    for file in files:
        try:
            work.scheduler.cache.take_in(from_text(read_text(file), file.name), keep=True)
        except UserError as error:
            notes.append(Phrase("A shard's answers were skipped ({}).", str(error)))
    return [Phrase("No shard left answers in {}.", folder)] if folder and not files else notes
