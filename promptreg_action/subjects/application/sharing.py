"""Verifies, from the requests, that each side ran its own revision.

A build, an index or a path is shared if a side sends text that only the other revision has, or if it never
sends its own version of a changed file and reads an ignored file that was made from the other version.
"""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, Quoted, count, listed
from promptreg_action.sandbox.environment import own_installed_files
from promptreg_action.sandbox.extras import is_under
from promptreg_action.sandbox.packages import all_manifests
from promptreg_action.subjects.application.history import model_steps
from promptreg_action.subjects.application.side import ApplicationSide, application_of
from promptreg_action.subjects.application.texts import (
    Haystack,
    Text,
    Words,
    can_be_assembled,
    strings_in,
    triples_in,
    triples_of,
)
from promptreg_action.subjects.base import Observation, Sharing, Sides
from promptreg_action.suite.passages import words_of
from promptreg_action.suite.prompts.instructions import instructions_in
from promptreg_action.suite.prompts.literals import is_program, string_spans
from promptreg_action.verdict.findings import Finding
from promptreg_action.verdict.verdicts import Verdict

LARGEST_SOURCE = 10**6
MOST_FILES_COMPARED = 200
MOST_PASSAGES_TRACED = 20
SIBLINGS_COMPARED = 10
# A test quotes what the application says, wherever that comes from.
_TEST = re.compile(
    r"(?:^|/)(?:tests?|__tests__|__snapshots__|fixtures|cassettes)/|(?:^|/)test_|[._](?:test|spec)\."
)
_BUILD_EACH = Phrase("Give the suite a `setup` command that builds it, so that each side has its own.")


class _Evidence:
    """This holds what one side sent and read."""

    def __init__(self, name: str, side: Observation, app: ApplicationSide) -> None:
        self.name, self.side, self.app, self.snapshot = name, side, app, side.definition.snapshot
        self._versions: dict[str, Text] = {}
        self._left: dict[str, Haystack] = {}

    def version(self, path: str) -> Text:
        if path not in self._versions:
            self._versions[path] = Text("")
            with suppress(UserError, UnicodeDecodeError):  # too large, or not text
                self._versions[path] = Text(
                    (self.snapshot.read(path, LARGEST_SOURCE) or b"").decode("utf-8-sig")
                )
        return self._versions[path]

    def texts(self, path: str) -> list[str]:
        """List the texts of a file that could each be sent whole. Of a program, those are its strings."""
        written = self.version(path).written
        return (
            [written[slice(*span)] for span in string_spans(path, written)] if is_program(path) else [written]
        )

    def sentences(self, path: str) -> list[Words]:
        text = self.version(path)
        if is_program(path):
            text = Text("\n".join(each.text for each in instructions_in(path, text.written)))
        return [each for each in text.segments if len(each) > 1]

    @cached_property
    def read_elsewhere(self) -> list[Path]:
        files = (each for each in sorted(self.app.pool.read_elsewhere()) if each.is_file())
        return [each for each in files if each.stat().st_size < LARGEST_SOURCE][:MOST_FILES_COMPARED]

    @cached_property
    def use(self) -> tuple[set[str], set[str]]:
        return self.app.pool.file_use()

    @cached_property
    def ignored_read(self) -> set[str]:
        if not self.app.code.ignored_files:  # spares a scan of every copy
            return set()
        return self.app.code.ignored_among(self.use[0] | self.app.pool.read_in_the_checkout())

    def as_left(self, path: str) -> Haystack:
        if path not in self._left:
            self._left[path] = Haystack.of(self.app.pool.as_left(path))
        return self._left[path]

    @cached_property
    def supplied(self) -> list[str]:
        """Give the text that promptreg gave it."""
        requests = [run.job.request() for run in self.side.runs if run]
        return [
            *strings_in([[each.messages, each.vars] for each in requests]),
            *(turn.query for answer in self.side.answers for turn in answer.turns),
            *strings_in([dict(run.job.scenario.stubs) for run in self.side.runs if run and run.job.scenario]),
            *strings_in([stub.result for stub in self.app.code.stubbed.stubs]),
            *self.app.code.variables.values(),
        ]

    def sent(self, wanted: set[Words]) -> set[Words]:
        """Pick the triples that it sent, apart from those that a model had written first."""
        known: dict[str, set[Words]] = {}

        def among(value: object) -> set[Words]:
            texts = set(strings_in(value))
            known.update({text: triples_of([text]) & wanted for text in texts - known.keys()})
            return set[Words]().union(*map(known.__getitem__, texts))

        found: set[Words] = set()
        for answer in self.side.answers:
            written: set[Words] = set()
            for step in answer.proxied("model"):
                found |= among(step.args) - written
                written |= among(step.response)
        return found

    def own_texts(self, passages: Sequence[Words]) -> list[Haystack]:
        """Gather the revision's files that share words with these passages, and what promptreg supplied."""
        words = {
            word.encode() for passage in passages for word in passage if len(word) > 2 or not word.isascii()
        }
        paths = (path for path in self.snapshot.entries if ".promptreg/" not in path)
        found = [Haystack("\n".join(self.supplied))]
        for file in filter(None, map(self.app.pool.as_checked_out, paths)):
            with suppress(OSError):
                if file.stat().st_size < LARGEST_SOURCE:
                    content = file.read_bytes()
                    if not content.isascii() or any(map(content.lower().__contains__, words)):
                        found.append(Haystack(content.decode(errors="replace")))
        return found


def _both(sides: Sides) -> tuple[_Evidence, _Evidence] | None:
    old, new = application_of(sides.baseline), application_of(sides.candidate)
    if not (sides.baseline and old and new):
        return None
    return _Evidence("baseline", sides.baseline, old), _Evidence("candidate", sides.candidate, new)


def find_sharing(sides: Sides) -> Sharing | None:
    if not sides.changed or not (both := _both(sides)):
        return None
    old, new = both
    manifests = set(all_manifests(new.snapshot))
    changed = [p for p in sides.changed if p not in manifests and not _TEST.search(p)][:MOST_FILES_COMPARED]
    return next(_signs(old, new, changed), None)


def _signs(old: _Evidence, new: _Evidence, changed: list[str]) -> Iterator[Sharing]:
    yield from _outside_the_copy(old, new, changed)
    wanted = set[Words]().union(*(side.version(path).triples for side in (old, new) for path in changed))
    sent = {side: side.sent(wanted) for side in (old, new)}
    for own, other in ((old, new), (new, old)):
        yield from _foreign_text(own, other, changed, sent[own])
    for own, other in ((new, old), (old, new)):
        yield from _stale_files(own, other, changed, sent[own])
        yield from _saved_texts(own, other, changed, sent[own])
    yield from _ready_answers(old, new)


def _outside_the_copy(old: _Evidence, new: _Evidence, changed: list[str]) -> Iterator[Sharing]:
    for path in sorted(old.app.pool.read_in_the_checkout().intersection(changed)):
        finding = Phrase("The baseline read {} from your checkout, and not from its own revision.", path)
        advice = "Have the application find it from its own folder, or from a variable under `env`."
        yield Sharing(Finding(Verdict.INCONCLUSIVE, finding, Phrase(advice)))
    python = None if new.app.code.settings.setup else new.app.pool.python
    installed = own_installed_files(Path(python).parents[1]) if python else {}
    for path, name in ((p, name) for p in changed for name in installed if f"/{p}".endswith(f"/{name}")):
        package = path.removesuffix(name) + name.partition("/")[0]
        if not any(is_under(each, [package]) for each in new.use[0] if each.endswith(".py")):
            finding = Phrase(
                "Both sides ran the one installed copy of {}, so the change was not tested.", path
            )
            advice = "Install your project with `pip install -e`, or give the suite a `setup` command."
            yield Sharing(Finding(Verdict.INCONCLUSIVE, finding, Phrase(advice)))


def _foreign_text(
    own: _Evidence, other: _Evidence, changed: list[str], sent: set[Words]
) -> Iterator[Sharing]:
    """Find text that a side sent, although only the other side's revision has it."""
    unexplained = sent.difference(*(own.version(path).triples for path in changed))
    unexplained -= triples_of(own.supplied) if unexplained else set()
    found = [
        (path, words) for path in changed for words in other.version(path).passages_in(sent, unexplained)
    ]
    if not (found := found[:MOST_PASSAGES_TRACED]):
        return
    sources = own.own_texts([words for _, words in found])
    has_new_code = any(is_program(path) and path in own.use[0] and path in other.use[0] for path in changed)
    for path, words in found:
        if any(each.holds(words) for each in sources):
            continue
        has_pieces = can_be_assembled(words, sources)
        sign = Phrase(
            f"The {own.name} sent {{}}, which only the {other.name}'s {{}} has", Quoted(" ".join(words)), path
        )
        holders = [
            each for each in sorted(own.ignored_read & other.ignored_read) if own.as_left(each).holds(words)
        ]
        # New code may have moved text into the repository, from a library or a database.
        is_moved = has_new_code and not _is_edit_of(words, own.version(path))
        if holders and not (has_pieces and path in own.use[0]):
            yield _shared_files(sign, holders, changed, own.app)
        elif not (has_pieces or is_moved):
            finding = Phrase("{}. So both sides use one build, index or path outside their own files.", sign)
            advice = "Have the application build it in its own folder, or build it under `setup` or `reset`."
            yield Sharing(Finding(Verdict.INCONCLUSIVE, finding, Phrase(advice)))


def _is_edit_of(words: Words, own: Text) -> bool:
    """Say whether the passage goes on from text that both versions have."""
    return any(triple in own.triples for triple in triples_in(words)) or (words[0], words[1]) in pairwise(
        own.words
    )


def _stale_files(own: _Evidence, other: _Evidence, changed: list[str], sent: set[Words]) -> Iterator[Sharing]:
    """Find an ignored file that was made from the other side's version, where this side's is never sent."""
    if not (read := sorted(own.ignored_read & other.ignored_read)):
        return
    for path in changed:
        theirs = other.sentences(path)
        added = [each for each in own.sentences(path) if each not in set(theirs)]
        new_triples = own.version(path).triples - other.version(path).triples
        if not added or new_triples & sent or (is_program(path) and path in own.use[0]):
            continue
        # A file that only one side has is compared with its neighbours, which an index would hold too.
        reference = theirs or [each for near in _siblings(path, other) for each in other.sentences(near)]
        holders = [
            each
            for each in read
            if (left := own.as_left(each)).holds_most(reference)
            and not (any if each in own.use[1] else all)(map(left.holds, added[:MOST_PASSAGES_TRACED]))
        ]
        if holders:
            sign = Phrase(f"The {own.name} never sent its own version of {{}}", path)
            yield _shared_files(sign, holders, changed, own.app)


def _saved_texts(own: _Evidence, other: _Evidence, changed: list[str], sent: set[Words]) -> Iterator[Sharing]:
    """Find a file from which a side took the other side's version of a text, such as a saved default
    prompt."""
    for path in changed:
        new_triples = own.version(path).triples - other.version(path).triples
        if not new_triples or new_triples & sent:
            continue
        added = [each for each in own.sentences(path) if new_triples.intersection(triples_in(each))]
        for edited in map(Text, sorted(set(other.texts(path)).difference(own.texts(path)))):
            if not added or 2 * len(edited.triples & sent) <= len(edited.triples):
                continue
            sentences = [each for each in edited.segments if len(each) > 1]
            is_stale = partial(_holds_only_the_old, sentences, added)
            sign = Phrase(f"The {own.name} sent the {other.name}'s version of a text in {{}}", path)
            if holders := [each for each in sorted(own.ignored_read) if is_stale(own.as_left(each))]:
                yield _shared_files(sign, holders, changed, own.app)
            for file in (each for each in own.read_elsewhere if is_stale(Haystack.of(each))):
                finding = Phrase("{}, and read it from {}. So the change was not tested.", sign, str(file))
                advice = "Point the application at a folder in its own copy under `env`, or add a `reset`."
                yield Sharing(Finding(Verdict.INCONCLUSIVE, finding, Phrase(advice)))


def _holds_only_the_old(old: list[Words], added: list[Words], file: Haystack) -> bool:
    return file.holds_most(old) and not all(map(file.holds, added[:MOST_PASSAGES_TRACED]))


def _siblings(path: str, side: _Evidence) -> list[str]:
    folder, suffix = posixpath.dirname(path), posixpath.splitext(path)[1]
    alike = (p for p in side.snapshot.entries if p.endswith(suffix) and posixpath.dirname(p) == folder)
    return [] if is_program(path) else sorted(alike)[:SIBLINGS_COMPARED]


def _shared_files(sign: Phrase, holders: list[str], changed: list[str], app: ApplicationSide) -> Sharing:
    finding = Phrase(
        "{}: both sides read {}, which git ignores. So the change was not tested.", sign, listed(holders, 3)
    )
    return Sharing(
        Finding(Verdict.INCONCLUSIVE, finding, _BUILD_EACH),
        _attempts(holders, app),
        partial(_was_rebuilt, holders, changed),
    )


def _attempts(holders: Collection[str], app: ApplicationSide) -> list[frozenset[str]]:
    """An index may be one file, or a folder whose files only work together."""
    files = frozenset(path + ending for path in holders for ending in ("", "-wal", "-shm", "-journal"))
    folders = frozenset(app.code.ignored_among(map(posixpath.dirname, holders)))
    return [files, files | folders] if folders else [files]


def _was_rebuilt(holders: list[str], changed: list[str], sides: Sides) -> bool:
    """An application that finds no index may go on with an empty one, so the text itself must turn up."""
    for side in _both(sides) or ():
        sentences = [each for path in changed for each in side.sentences(path)]
        wanted = {triple for each in sentences for triple in triples_in(each)}
        if side.sent(wanted) or any(side.as_left(path).holds_most(sentences) for path in holders if side.use):
            return True
    return False


def answered_from_ignored_files(side: Observation) -> dict[int, list[str]]:
    """Find the cases that took no model call, each with the ignored files that hold its answer."""
    app = application_of(side)
    firsts = ((index, samples[0].answer) for index, samples in enumerate(side.outcomes) if samples)
    if not (app and (silent := {n: a for n, a in firsts if a and a.text and not model_steps(a)})):
        return {}
    evidence = _Evidence("", side, app)
    files = {path: Haystack.of(evidence.snapshot.repo.root / path) for path in sorted(evidence.ignored_read)}
    beginnings = {index: tuple(words_of(answer.text)[:8]) for index, answer in silent.items()}
    holders = {
        words: [p for p, text in files.items() if text.holds(words)] for words in set(beginnings.values())
    }
    return {index: holders[words] for index, words in beginnings.items() if holders[words]}


def _ready_answers(old: _Evidence, new: _Evidence) -> Iterator[Sharing]:
    """An answer cache in the checkout gives both sides the answers of whichever version filled it."""
    if not (cases := answered_from_ignored_files(new.side) | answered_from_ignored_files(old.side)):
        return
    holders = sorted({path for paths in cases.values() for path in paths})

    def is_a_cache(sides: Sides) -> bool:
        app, firsts = application_of(sides.candidate), (sides.candidate.outcomes[n][0].answer for n in cases)
        is_filled_again = app is not None and not app.pool.file_use()[1].isdisjoint(holders)
        return is_filled_again and any(answer and model_steps(answer) for answer in firsts)

    finding = Phrase(
        "The application took its answers to {} from {}, which git ignores, and asked no model.",
        count(len(cases), "case"),
        listed(holders, 3),
    )
    advice = Phrase("Switch that cache off under `env`, or empty it under `reset`.")
    yield Sharing(
        Finding(Verdict.INCONCLUSIVE, finding, advice), _attempts(holders, new.app), is_a_cache, False
    )
