"""Splits a file into instructions (sentences, list items and examples), and removes some of them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import yaml

from promptreg_action.suite.passages import SENTENCE_END, continues, words_of
from promptreg_action.suite.prompts.literals import is_program, string_spans

WORDS_MATCHED = 12
_PLACEHOLDER = re.compile(r"""\{\{(?!\s*["'])[^{}]*\}\}|\$?\{[A-Za-z_][^{}\n]*\}""")
_TEMPLATE_LOGIC = r"\{%.*?%\}|\{#.*?#\}|\{\{~?\s*(?:[#/>!]|else\b|role\b|history\b)[^{}]*\}\}"
# Between two strings that a program joins, where a sentence goes on from the first into the second.
_JOINT = re.compile(r"""(?<=[\w, ])(?<!\\n)(["'])\s*\+?[ \t]*\r?\n\s*\+?\s*\1""")
_EXAMPLE = r"(?P<example>^[ \t]*```[^`\n]*\n(?:(?!\{%).)*?^[ \t]*```)"
_BREAKS = {
    has_escapes: re.compile(
        "|".join([_EXAMPLE, _TEMPLATE_LOGIC, r"\r?\n", *escapes]), re.DOTALL | re.MULTILINE
    )
    for has_escapes, escapes in ((False, []), (True, [r"(?<!\\)\\n", r"\\\r?\n"]))
}
_MARKER = re.compile(r"\s*(?:(?:[-*+•>]|\d+[.)])\s+)*(?:<[\w-]+>\s*)*")
_CLOSING_TAGS = re.compile(r"(?:</[\w-]+>){1,3}$")
_HEADING = re.compile(r"#+ .*|[*_]*\w+(?: \w+)?[*_]*:[*_]*|</?[\w-]+>")
_FRONT_MATTER = re.compile(r"\s*?^---[ \t]*\r?\n(?=[\w.-]+:)(.*?)^---[ \t]*\r?$", re.DOTALL | re.MULTILINE)
_QUOTED = re.compile(
    r""" "{3}(.*?)"{3} | '{3}(.*?)'{3} | "((?:[^"\\\n]|\\.)*)" | '([^'\n]*)' | \#[^\n]* """, re.X | re.S
)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[rt]|\\(?=['\"`])")
_PROPERTIES = re.compile(r"(?:[&!]\S*\s+)*")  # a YAML anchor or tag
_KEYS_OF_CASES = ("testData", "evaluators", "sample")


@dataclass(frozen=True)
class Instruction:
    """An instruction is one sentence, list item or example, with its place in its file."""

    path: str
    line: int
    text: str
    span: tuple[int, int]
    cut: tuple[int, int]  # with the spaces or the line that go with it
    leftover: str  # its placeholders, which stay
    is_prose: bool  # it is in the body of a text file, and not in a string of some code or data

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        stretches = (re.findall(r"\w+", part)[:WORDS_MATCHED] for part in _PLACEHOLDER.split(self.text))
        return [re.compile(r"\W+".join(words)) for words in stretches if words]

    def is_in(self, sent: str) -> bool:
        return all(pattern.search(sent) for pattern in self._patterns)


class _Region(NamedTuple):
    start: int
    end: int
    is_prose: bool = False
    has_escapes: bool = False
    when_empty: str = ""


def instructions_in(path: str, text: str) -> list[Instruction]:
    found, line, position = [], 1, 0
    for region in sorted(_regions(path, text)):
        # A string of one word is a key or a setting.
        if not region.is_prose and len(words_of(text[region.start : region.end].replace("_", ""))) < 2:
            continue
        for start, end, cut in _spans(text, region):
            line, position = line + text.count("\n", position, start), start
            written = text[start:end]
            placeholders = _PLACEHOLDER.findall(written)
            # "Message: {{ query }}" labels the input, and instructs nothing.
            least_words = 3 if placeholders else 1
            if len(words_of(_PLACEHOLDER.sub(" ", written))) < least_words or _HEADING.fullmatch(written):
                continue
            shown = _ESCAPE.sub(_unescaped, _JOINT.sub("", written)) if region.has_escapes else written
            leftover = " ".join(placeholders) or region.when_empty * ((start, end) == region[:2])
            cut = (start, end) if leftover else cut
            shown = " ".join(shown.split())
            found.append(Instruction(path, line, shown, (start, end), cut, leftover, region.is_prose))
    return found


def _unescaped(match: re.Match[str]) -> str:
    code = int(match[1], 16) if match[1] else 32
    return "" if match[0] == "\\" else chr(32 if 0xD800 <= code < 0xE000 else code)


def edited(text: str, removed: Iterable[Instruction], prefixes: Mapping[Instruction, str]) -> str:
    """Remove some instructions from the text, and put other words in front of some."""
    edits = {each: (*each.cut, each.leftover) for each in removed}
    for each, words in prefixes.items():
        start, end = each.span
        kept = each.leftover.strip('"')
        edits[each] = (
            (start, end, f"{words} {kept}".strip()) if each in edits else (start, start, f"{words} ")
        )
    pieces, position = list[str](), 0
    for start, end, replacement in sorted(edits.values()):
        pieces += text[position:start], replacement
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def _regions(path: str, text: str) -> Iterator[_Region]:
    name = path.lower()
    if is_program(path):
        yield from (_Region(*span, has_escapes=True) for span in _joined(string_spans(path, text), text))
    elif name.endswith((".yaml", ".yml")):
        yield from _yaml_strings(text, 0)
    elif name.endswith((".json", ".jsonl", ".toml")):
        strings = (match.span(match.lastindex) for match in _QUOTED.finditer(text) if match.lastindex)
        yield from (_Region(*span, has_escapes=True) for span in strings)
    elif name.endswith((".md", ".mdx", ".markdown", ".prompt", ".prompty")) and (
        header := _FRONT_MATTER.match(text)
    ):
        yield from _yaml_strings(header[1], header.start(1))
        yield _Region(header.end(), len(text), is_prose=True)
    else:
        yield _Region(0, len(text), is_prose=True)


def _joined(spans: list[tuple[int, int]], text: str) -> list[tuple[int, int]]:
    """Take two strings for one where a sentence is wrapped from the first into the second."""
    joined: list[tuple[int, int]] = []
    for start, end in spans:
        if joined and is_a_joint(
            text[joined[-1][0] : joined[-1][1]], text[joined[-1][1] : start], text[start:end]
        ):
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def is_a_joint(first: str, between: str, second: str) -> bool:
    is_joined = _JOINT.fullmatch(first[-2:] + between, len(first[-2:]))
    return bool(is_joined) and " " in first[-1:] + second[:1] and bool(re.search(r"[\w,] *$", first))


def _yaml_strings(text: str, offset: int) -> Iterator[_Region]:
    pending: list[Any] = []
    with suppress(yaml.YAMLError, RecursionError):
        pending.append(yaml.compose(text, Loader=yaml.SafeLoader))  # whose marks count characters
    seen = set()  # an alias leads to the same node
    while pending:
        if (node := pending.pop()) is None or id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, yaml.MappingNode):
            pending += (value for key, value in node.value if key.value not in _KEYS_OF_CASES)
        elif isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif " " in node.value.strip() or not node.value.isascii():
            start, end = node.start_mark.index, node.end_mark.index
            start = _PROPERTIES.match(text, start).end()  # type: ignore[union-attr]
            if node.style in ("|", ">"):
                yield _Region(offset + text.index("\n", start), offset + end)
            elif node.style:
                yield _Region(offset + start + 1, offset + end - 1, has_escapes=node.style == '"')
            else:
                yield _Region(offset + start, offset + end, when_empty='""')


def _spans(text: str, region: _Region) -> Iterator[tuple[int, int, tuple[int, int]]]:
    start, whole = 0, text[region.start : region.end]
    for gap in [*_BREAKS[region.has_escapes].finditer(whole), None]:
        end = gap.start() if gap else len(whole)
        if gap and _is_wrapped(whole, gap):
            continue
        ends_line = gap and gap[0] in ("\n", "\r\n")
        line_end = (
            gap.end() if gap and ends_line and (whole[start - 1] == "\n" if start else region.is_prose) else 0
        )
        spans = [*_sentences(whole, start, end, line_end)]
        if gap and gap["example"]:
            spans.append((gap.start() + gap[0].index("`"), gap.end(), gap.span()))
        for first, last, cut in spans:
            yield region.start + first, region.start + last, (region.start + cut[0], region.start + cut[1])
        start = gap.end() if gap else end


def _is_wrapped(text: str, gap: re.Match[str]) -> bool:
    if gap[0] not in ("\n", "\r\n"):
        return False
    line, following = (
        text[text.rfind("\n", 0, gap.start()) + 1 : gap.start()],
        text[gap.end() :].partition("\n")[0],
    )
    return continues(line, following) or bool(_JOINT.search(f"{line[-8:]}\n{following}"))


def _sentences(text: str, start: int, end: int, line_end: int) -> Iterator[tuple[int, int, tuple[int, int]]]:
    """`line_end` is 0 unless the stretch is a whole line."""
    first = _MARKER.match(text, start, end).end()  # type: ignore[union-attr]
    body = _CLOSING_TAGS.sub("", text[first:end].rstrip())
    masked = _PLACEHOLDER.sub(lambda match: "x" * len(match[0]), body)
    ends = (
        match.start() for match in SENTENCE_END.finditer(masked) if _ends_a_sentence(masked, match.start())
    )
    bounds = [0, *ends, len(body)]
    is_alone = (
        line_end
        and len(bounds) == 2
        and not re.search("<", text[start:first] + text[first + len(body) : end])
    )
    for left, right in pairwise(bounds):
        if sentence := body[left:right].strip():
            at = first + body.index(sentence, left)
            cut = (first + left, first + right + (not left and body[right : right + 1] == " "))
            yield at, at + len(sentence), (start, line_end) if is_alone else cut


def _ends_a_sentence(text: str, position: int) -> bool:
    return (
        not text[max(0, position - 6) : position]
        .lower()
        .endswith((";", "e.g.", "i.e.", " vs.", " mr.", " dr."))
    )
