"""`record`: writes both sides' answers to a file that can be committed."""

import os
from collections.abc import Iterator

from promptreg_action.commands.check import Revisions
from promptreg_action.commands.suites import changed_suites, judge_suites
from promptreg_action.commands.workspace import Workspace
from promptreg_action.commands.writing import replacing
from promptreg_action.engine.recordings import read_recording, recording_path, to_text
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, count
from promptreg_action.report.details import remarks
from promptreg_action.report.model import BlameEffort
from promptreg_action.suite.config import choose_suites
from promptreg_action.suite.limits import MOST_FILE_BYTES
from promptreg_action.verdict.verdicts import Verdict


def record(work: Workspace, base: str | None, *, keep: bool) -> Iterator[tuple[Phrase, Verdict]]:
    change, config_path = Revisions(base=base).find(work)
    suites = changed_suites(work, change, config_path)
    paths = {
        each.name: recording_path(config_path, each.name) for each in choose_suites(suites.suites, work.only)
    }
    # Read first: one that is damaged or newer must stop the run before it is paid for or overwritten.
    earlier = {name: read_recording(change.candidate, path) for name, path in paths.items()}
    for name, path in paths.items():
        (suite,) = judge_suites(work, suites, [name], everything=True, blame=BlameEffort(), is_recording=True)
        if not (used := suites.cache.take_used()):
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
        yield line, suite.verdict
