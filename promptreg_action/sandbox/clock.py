"""Fixes the date for the files that `clock` names. A start-up hook does that for Python."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.errors import UserError
from promptreg_action.sandbox.stubs.functions import Edit, edited
from promptreg_action.suite.prompts.literals import is_program, script_tree

_IN_SCRIPTS = re.compile(rb"(new\s+Date|dayjs|moment)(?:\(\s*\))?|Date\.now\(\s*\)")
_READS_IT = re.compile(rb"\.(?:now|utcnow|today)\(|time\.(?:strftime|ctime)\(|(?:new Date|dayjs|moment)\(\)")
_BUILDS_A_PROMPT = re.compile(rb"(?i)prompt|instructions|system|content")


def scripts_with_a_fixed_clock(snapshot: Snapshot, paths: Sequence[str], at: str) -> dict[str, bytes]:
    milliseconds, found = round(datetime.fromisoformat(at).timestamp() * 1000), {}
    for path in (each for each in paths if not each.endswith(".py")):
        with suppress(SyntaxError):  # the application will say what is wrong with it
            source = snapshot.read(path) or b""
            if edits := list(_edits(path, source, milliseconds)):
                found[snapshot.resolve(path) or path] = edited(source, edits)
    return found


def _edits(path: str, source: bytes, milliseconds: int) -> Iterator[Edit]:
    pending = [script_tree(path, source)]
    while pending:
        node = pending.pop()
        if node.type in ("new_expression", "call_expression") and (match := _IN_SCRIPTS.fullmatch(node.text)):
            maker, line_ends = match[1].decode() if match[1] else "Number", "\n" * node.text.count(b"\n")
            yield Edit(
                node.start_byte, node.end_byte, f"{' '.join(maker.split())}({milliseconds}{line_ends})"
            )
        pending += node.named_children


def files_that_read_the_clock(snapshot: Snapshot, paths: Sequence[str]) -> list[str]:
    """Prefer those that look as if they build a prompt, since a fixed clock can break a login."""
    sources = {}
    for path in sorted(filter(is_program, paths)):
        with suppress(UserError):
            sources[path] = snapshot.read(path) or b""
    readers = [path for path, source in sources.items() if _READS_IT.search(source)]
    return [path for path in readers if _BUILDS_A_PROMPT.search(sources[path])] or readers
