"""Cuts the change to a file into pieces that can each be undone: by hunk, then line, then phrase."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise

from promptreg_action.engine.traces.divergence import shared_start
from promptreg_action.report.model import BlamedWords
from promptreg_action.suite.passages import SENTENCE_END, continues, likeness
from promptreg_action.suite.prompts.instructions import is_a_joint
from promptreg_action.suite.prompts.literals import is_program

LEVELS = 4  # file, hunk, line, phrase
LONGEST_SPLIT_FILE = 200_000
MOST_PAIRS_COMPARED = 2500
LEAST_LIKENESS = 0.5
_ESCAPE = r"\\(?:u\{\w+\}|u\w{4}|U\w{8}|x\w\w|N\{[^}]*\}|.)"
_TOKEN = re.compile(rf"\s*(?:{_ESCAPE}|[\w.'/-]*\w|\S)|\s+")
_ESCAPED_LINE_END = re.compile(r"(?<!\\)(?<!\\n)(?<!\\r)(?=(?:\\r)?\\n)")
_UP_TO_A_QUOTE = re.compile(r"""(?:.*(?:["`]|'(?!\w)|(?<!\w)'))?""", re.DOTALL)
_LEADING_BREAKS = re.compile(r"^\s*(?:\\[rn]\s*)+|^\s*\n\s*")
_STRING_ENDS = re.compile(r"""(.*?)(["']\s*\+?\s*)$""", re.DOTALL)
_STRING_STARTS = re.compile(r"""(\s*\+?\s*["'])(.*)""", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Piece:
    """A piece is the smallest part of a change that blame can undo."""

    position: tuple[str, int, int, int]  # a number for each level
    words: BlamedWords
    old: str = ""  # as in `words`, but with a space in front even at the start of a line
    new: str = ""


@dataclass(frozen=True)
class _Line:
    old: str
    new: str
    parts: list[str | Piece]  # empty if the line did not change
    head: str = ""  # what stands before and after the parts
    tail: str = ""

    def text(self, undone: Set[Piece]) -> str:
        states = {part in undone for part in self.parts if isinstance(part, Piece)}
        if len(states) < 2:
            return self.old if True in states else self.new
        body = "".join(
            part if isinstance(part, str) else part.old if part in undone else part.new for part in self.parts
        )
        return f"{_indent(self.new or self.old)}{self.head}{body.strip()}{self.tail}\n"


class FileChange:
    """This holds one file's change as pieces, and rebuilds the file without some of them."""

    def __init__(self, path: str, old: bytes, new: bytes | None, *, may_split: bool = True) -> None:
        self.path, self.old, self.new = path, old, new
        self._lines: list[_Line] = []
        texts = _as_text(old), None if new is None else _as_text(new)
        if not may_split or texts[0] is None or texts[1] is None:
            self.pieces = [Piece((path, 0, 0, 0), BlamedWords(path, 1, "", ""))]
            return
        self._split(_unwrapped(texts[0]), _unwrapped(texts[1]))
        self.pieces = [part for line in self._lines for part in line.parts if isinstance(part, Piece)]

    def _split(self, old: list[str], new: list[str]) -> None:
        hunk, number = 0, 1
        for before, after in _align(old, new):
            parts: list[str | Piece] = []
            hunk += before == after
            is_code = before != after and is_program(self.path)
            head, *inner, tail = _between_quotes(before, after) if is_code else ("", before, after, "")
            for was, now in _phrases(*inner) if before != after else ():
                if was is None:
                    parts.append(now)
                    continue
                is_first = all(isinstance(part, Piece) and not part.new for part in parts)
                shown = (text.lstrip() or text if is_first or (was and now) else text for text in (was, now))
                so_far = "".join(part if isinstance(part, str) else part.new for part in parts)
                lines_before = (head + so_far + now[: len(now) - len(now.lstrip())]).count("\n")
                removed, added = (_LEADING_BREAKS.sub("", text) or text for text in shown)
                in_old = "".join(part if isinstance(part, str) else part.old for part in parts)
                before_it = head + (
                    so_far + now.removesuffix(added) if added else in_old + was.removesuffix(removed)
                )
                lead = before_it.rpartition("\n")[2].strip()
                words = BlamedWords(self.path, number + lines_before, removed, added, lead)
                parts.append(Piece((self.path, hunk, len(self._lines), len(parts)), words, was, now))
            self._lines.append(_Line(before, after, parts, head, tail))
            number += after.count("\n")

    @property
    def is_rewrite(self) -> bool:
        """Say whether next to none of the old words are left in place."""
        kept = sum(
            len(
                line.head + line.tail + "".join(p for p in line.parts if isinstance(p, str))
                if line.parts
                else line.new
            )
            for line in self._lines
        )
        return bool(self._lines and self.old.strip()) and kept < max(len(self.old), len(self.new or b"")) / 4

    def without(self, undone: Set[Piece]) -> bytes:
        """Give the candidate's file, with its own line ends, less these pieces of the change."""
        if not self._lines or self.new is None:
            return self.old
        text = "".join(line.text(undone) for line in self._lines)
        text = text if self.new.endswith(b"\n") or not self.new else text.removesuffix("\n")
        text = text.replace("\n", "\r\n") if b"\r\n" in self.new else text
        return text.encode("utf-8-sig" if self.new.startswith(b"\xef\xbb\xbf") else "utf-8")


def _as_text(content: bytes) -> list[str] | None:
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        return None
    if len(text) > LONGEST_SPLIT_FILE or "\0" in text:
        return None
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")] if text else []


def _unwrapped(lines: list[str]) -> list[str]:
    """Join the lines over which a sentence is wrapped, and keep their line ends."""
    joined: list[str] = []
    for previous, line in pairwise(["", *lines]):
        ends, starts = _STRING_ENDS.match(previous), _STRING_STARTS.match(line)
        if continues(previous, line) or (
            ends and starts and is_a_joint(ends[1], ends[2] + starts[1], starts[2])
        ):
            line = joined.pop() + line
        joined.append(line)
    return joined


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _between_quotes(old: str, new: str) -> tuple[str, str, str, str]:
    """Give the head, both middles and the tail.

    Quotation marks, and the code outside them, are in no sentence.
    """
    first, second = old.strip(), new.strip()
    head = _UP_TO_A_QUOTE.findall(first[: shared_start(first, second)])[0]
    first, second = first[len(head) :][::-1], second[len(head) :][::-1]
    tail = _UP_TO_A_QUOTE.findall(first[: shared_start(first, second)])[0]
    while tail and "\\" in (first[len(tail) : len(tail) + 1], second[len(tail) : len(tail) + 1]):
        tail = _UP_TO_A_QUOTE.findall(tail[:-1])[0]  # that quotation mark is an escaped one
    if not (head or tail):
        return "", old, new, ""
    first, second = first[len(tail) :], second[len(tail) :]
    head, tail = head + _indent((second or first)[::-1]), tail + _indent(second or first)
    return head, first[::-1], second[::-1], tail[::-1]


def _phrases(old: str, new: str) -> list[tuple[str | None, str]]:
    """Give each stretch of the line as it was and is. What did not change has None for its old text."""
    stretches: list[tuple[str | None, str]] = []
    sentences = (_sentences(f" {line.strip()}") if line.strip() else [] for line in (old, new))
    for before, after in _align(*sentences):
        if not (before and after):
            stretches.append((before, after))
            continue
        stretches += _word_changes(_TOKEN.findall(before), _TOKEN.findall(after))
    # A change of white space alone is one piece.
    return stretches if any(was is not None for was, _ in stretches) else [(old, new)]


def _sentences(line: str) -> list[str]:
    """An escaped line end parts sentences as a real one does."""
    return [
        sentence
        for part in _ESCAPED_LINE_END.split(line)
        for sentence in SENTENCE_END.split(part)
        if sentence
    ]


def _word_changes(old: list[str], new: list[str]) -> Iterator[tuple[str | None, str]]:
    # A word that has only moved to another line has not changed.
    before, after = ([re.sub(r"\s*\n\s*", " ", token) for token in side] for side in (old, new))
    spans = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    changed = [number for number, span in enumerate(spans) if span[0] != "equal"]
    if changed and sorted(map(str.strip, old)) == sorted(map(str.strip, new)):
        # Half of a reordering would only repeat one word and lose another.
        first, last = spans[changed[0]], spans[changed[-1]]
        spans[changed[0] : changed[-1] + 1] = [("replace", first[1], last[2], first[3], last[4])]
    for kind, i, j, k, m in spans:
        yield None if kind == "equal" else "".join(old[i:j]), "".join(new[k:m])


def _align(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    """Pair each item with its like; one that was only removed or added is paired with an empty text."""
    for kind, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        yield from (
            zip(old[i:j], new[k:m], strict=True) if kind == "equal" else _pair_likes(old[i:j], new[k:m])
        )


def _pair_likes(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    is_small = len(old) * len(new) <= MOST_PAIRS_COMPARED
    pairs = ((i, k) for i in range(len(old)) for k in range(len(new)) if is_small)
    best, i, k = max(((likeness(old[i], new[k]), i, k) for i, k in pairs), default=(0, 0, 0))
    if best < LEAST_LIKENESS:
        yield from ((item, "") for item in old)
        yield from (("", item) for item in new)
        return
    yield from _pair_likes(old[:i], new[:k])
    yield old[i], new[k]
    yield from _pair_likes(old[i + 1 :], new[k + 1 :])
