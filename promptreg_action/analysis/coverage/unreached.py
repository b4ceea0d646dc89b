"""Finds instructions that a change adds to code's own texts, and that no case makes it send."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from promptreg_action.analysis.coverage.prompt_files import PromptFiles
from promptreg_action.suite.passages import words_of
from promptreg_action.suite.prompts.instructions import Instruction
from promptreg_action.suite.prompts.literals import is_program

FEWEST_WORDS = 4
_PROMPT_SUFFIXES = (
    ".txt",
    ".md",
    ".j2",
    ".jinja",
    ".jinja2",
    ".prompt",
    ".prompty",
    ".hbs",
    ".mustache",
    ".tmpl",
)
_ADDRESSES_A_MODEL = re.compile(
    r"(?i)\W*(?:(?:if|when)\b[^,]*,\s*)?(?:you (?:are|must|should|may)|never|always|only|do "
    r"not|don't|avoid|refuse|"
    r"answer|respond|reply|be|keep|tell the|ask the)\b"
)
_FOR_PEOPLE = re.compile(
    r"(?i)\b(?:log\w*|print|console|raise|throw|assert|warn\w*|help|\w*error)\b\s*[.(= ]"
)
_DOCSTRING = re.compile(r'(?:\A|:[ \t]*\r?\n)\s*[rR]?"{3}(?:(?!"{3}).)*\Z', re.DOTALL)


def unreached_instructions(
    earlier: PromptFiles, later: PromptFiles, changed: Sequence[str]
) -> Iterator[Instruction]:
    """Nothing shows that such text is a prompt, so this goes by where it stands and how it is worded."""
    programs = [path for path in later.paths if is_program(path)]
    code = "\n".join(map(later.text, programs))
    for path in changed:
        is_prompt_file = path.endswith(_PROMPT_SUFFIXES) and (path in later.paths or _is_named(path, code))
        if not (is_prompt_file or path in programs) or path in later.variant.answerer.dependency_files():
            continue
        known, text = {each.text for each in earlier.written_in(path)}, later.text(path)
        for each in later.written_in(path):
            if (
                each.text not in known
                and not later.is_sent(each)
                and (is_prompt_file or _is_for_a_model(each, text))
            ):
                yield each


def _is_named(path: str, code: str) -> bool:
    """Say whether the code names the file, or the folder of prompts that it is in."""
    folder, name = posixpath.split(path)
    is_in_a_named_folder = "prompt" in folder.lower() and posixpath.basename(folder) in code
    return bool(re.search(rf"[\"'`/]{re.escape(name)}[\"'`]", code)) or is_in_a_named_folder


def _is_for_a_model(instruction: Instruction, text: str) -> bool:
    before = text[: instruction.span[0]]
    if len(words_of(instruction.text)) < FEWEST_WORDS or not _ADDRESSES_A_MODEL.match(instruction.text):
        return False
    return not (_FOR_PEOPLE.search(before.rpartition("\n")[2]) or _DOCSTRING.search(before[-2000:]))
