"""`record`: writes both sides' answers to a file that can be committed."""

import os
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from promptreg_action.commands.check import Revisions
from promptreg_action.commands.suites import changed_suites, judge_suites
from promptreg_action.commands.workspace import Workspace
from promptreg_action.commands.writing import replacing
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.engine.cache import CacheEntry
from promptreg_action.engine.recordings import read_recording, recording_path, to_text
from promptreg_action.engine.scheduler import NOT_RECORDED
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, count
from promptreg_action.report.details import remarks
from promptreg_action.report.model import BlameEffort, SuiteReport
from promptreg_action.suite.config import choose_suites
from promptreg_action.suite.limits import MOST_FILE_BYTES
from promptreg_action.verdict.verdicts import Verdict

_DATE_FORMS = ("%Y-%m-%d", "%B %d, %Y", "%d %B %Y", "%b %d %Y", "%m/%d/%Y", "%d/%m/%Y")


class Recorded(NamedTuple):
    """This says what `record` did for one suite."""

    lines: list[Phrase]
    gives_a_verdict: bool  # offline


def record(work: Workspace, base: str | None, *, keep: bool) -> Iterator[Recorded]:
    change, config_path = Revisions(base=base).find(work)
    suites = changed_suites(work, change, config_path)
    paths = {
        each.name: recording_path(config_path, each.name) for each in choose_suites(suites.suites, work.only)
    }
    # Read first: one that is damaged or newer must stop the run before it is paid for or overwritten.
    earlier = {name: read_recording(change.candidate, path) for name, path in paths.items()}
    for name, path in paths.items():
        (suite,) = judge_suites(work, suites, [name], everything=True, blame=BlameEffort(), is_recording=True)
        used, with_secrets = work.scheduler.cache.take_used()
        if not (used or with_secrets):
            reason = suite.not_evaluated or next(iter(remarks(suite)), "")
            raise UserError(f"suite '{name}' has no answer to record: {reason}", "Nothing was changed.")
        entries = {entry.name: entry for entry in (*(earlier[name] if keep else ()), *used)}
        if len(content := to_text(entries.values()).encode()) > MOST_FILE_BYTES:
            problem = f"the recording of '{name}' would be over the limit of {MOST_FILE_BYTES // 10**6} MB"
            raise UserError(problem, "Split the suite, or leave out --keep. The answers are in the cache.")
        with replacing(file := work.repo.root / path) as target:
            target.write(content)
        line = Phrase(
            "{}: {}; the verdict is {}.",
            os.path.relpath(file),
            count(len(entries), "answer"),
            suite.verdict.value,
        )
        if suite.verdict is Verdict.INCONCLUSIVE:
            yield Recorded([line, *remarks(suite)[:1]], False)
        elif obstacle := _why_it_does_not_replay(work, base, suite):
            yield Recorded([line, *_obstacles(obstacle, with_secrets)], False)
        else:
            yield Recorded([line, *_conditions(suites.candidates([name])[0], used)], True)


def _why_it_does_not_replay(work: Workspace, base: str | None, recorded: SuiteReport) -> str | None:
    """Check the change once more, offline. Nothing else shows that the same requests will be made."""
    try:
        with Workspace(work.folder, work.config, offline=True, progress=work.progress) as offline:
            suites = changed_suites(offline, *Revisions(base=base).find(offline))
            (replayed,) = judge_suites(offline, suites, [recorded.name], everything=True)
    except UserError as error:
        return error.problem
    results = (result for decision in replayed.decisions for result in decision.results)
    errors = (each.error for result in results for each in (*result.baseline, *result.candidate))
    # The longest is one that names the request which differs.
    missing = max((error for error in errors if error and NOT_RECORDED in error), key=len, default=None)
    if replayed.verdict is recorded.verdict:
        return None if _has_errors(recorded) else missing
    return missing or f"the verdict there is {replayed.verdict.value}"


def _has_errors(suite: SuiteReport) -> bool:
    results = (result for decision in suite.decisions for result in decision.results)
    return any(each.error for result in results for each in (*result.baseline, *result.candidate))


def _obstacles(reason: str, with_secrets: int) -> Iterator[Phrase]:
    yield Phrase("It will not replay with --offline: {}.", reason)
    if with_secrets:
        template = (
            "  The recording leaves out {} with text that looks like a secret, such as a password. "
            "A redacted "
            "reply cannot be replayed, so keep such text out of the model's replies."
        )
        yield Phrase(template, count(with_secrets, "model call"))
    else:
        yield Phrase("  Each side must send the same requests in every run. Give what varies a fixed value.")


def _conditions(suite: Comparison, used: Sequence[CacheEntry]) -> Iterator[Phrase]:
    """Say what a replay on another day or another computer depends on."""
    answerers = (each.responder.answerer for each in (suite.reference, suite.judge) if each)
    for variable in dict.fromkeys(filter(None, (each.address_variable() for each in answerers))):
        template = "  It replays only where {} names the same server, unless the config names it."
        yield Phrase(template, variable)
    dates = [time.strftime(form) for form in _DATE_FORMS]
    sent = (str(entry.answer.trace()["prompt"]["assembled"]) for entry in used)
    if today := next((date for text in sent for date in dates if date in text), None):
        yield Phrase(
            "  A request holds today's date, {}. If that is from the clock, it replays only today.", today
        )
