"""Answers and traces as sorted JSON Lines that can be committed."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Iterable
from typing import Any

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.digest import digest
from promptreg_action.engine.cache import Entry
from promptreg_action.engine.payloads import pack, unpacker
from promptreg_action.engine.store import StoredAnswer
from promptreg_action.engine.traces.format import shape_problem
from promptreg_action.errors import Place, UserError
from promptreg_action.suite.documents import parse_json_lines, plain
from promptreg_action.suite.files import Files
from promptreg_action.text import readable_json

FORMAT_VERSION = 1
_KIND = "promptreg recording"


def recording_path(config_path: str, suite: str) -> str:
    folder, config = posixpath.split(config_path)
    is_plain = config == "promptreg.yaml" and re.fullmatch("[a-z0-9_-]{1,60}", suite)
    name = (
        suite
        if is_plain
        else f"{re.sub('[^a-z0-9_]+', '-', suite.lower())[:40]}-{digest([config, suite])[:8]}"
    )
    return posixpath.join(folder, ".promptreg", "recordings", f"{name}.jsonl")


def to_text(entries: Iterable[Entry]) -> str:
    payloads: dict[str, Any] = {}
    rows = []
    for entry in entries:
        record = entry.stored.record
        row = {
            "asked": str(record["trace"]["prompt"]["assembled"][-1].get("content"))[
                -80:
            ],  # to sort and read by
            "key": entry.key,
            "responder": entry.responder,
            "created": round(entry.stored.created, 3),
            "answer": dict(sorted(record.items())),
            "files": dict(entry.files),
        }
        row["answer"], row["files"] = (
            pack(row[part], payloads.__setitem__, key)
            for part, key in (("answer", ""), ("files", "fragments"))
        )
        rows.append(row)
    rows.sort(key=lambda row: (row["asked"], row["key"], row["created"]))
    lines = [
        {"kind": _KIND, "format": FORMAT_VERSION, "answers": len(rows)},
        *({"payload": name, "value": payloads[name]} for name in sorted(payloads)),
        *rows,
    ]
    return "".join(f"{readable_json(line)}\n" for line in lines)


def read_recording(snapshot: Snapshot, path: str) -> list[Entry]:
    """Empty if there is none."""
    if not snapshot.exists(path):
        return []
    remedy = "Restore it from git, or delete it and run `promptreg record`. It was left as it is."
    try:
        lines = [(number, plain(row)) for number, row in parse_json_lines(Files(snapshot).text(path), path)]
    except UserError as error:
        raise UserError(f"the recording is damaged: {error.problem}", remedy, error.place) from error
    header = lines[0][1] if lines and isinstance(lines[0][1], dict) else {}
    if header.get("kind") != _KIND:
        raise UserError("the recording is damaged: its first line is not its header", remedy, Place(path, 1))
    if header.get("format") != FORMAT_VERSION:
        problem = (
            f"the recording has format {header.get('format')!r}, and this promptreg reads {FORMAT_VERSION}"
        )
        raise UserError(problem, "Upgrade promptreg. The file was left as it is.", Place(path, 1))
    payloads: dict[str, Any] = {}
    entries, unpack = [], unpacker(payloads.__getitem__).decode
    for number, row in lines[1:]:
        try:
            if "payload" in row:
                payloads[row["payload"]] = row["value"]
            else:
                entries.append(_entry(unpack(json.dumps(row))))
        except (KeyError, TypeError, ValueError) as error:
            detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise UserError(f"the recording is damaged: {detail}", remedy, Place(path, number)) from error
    if len(entries) != header.get("answers"):
        problem = f"the recording is damaged: it holds {len(entries)} of {header.get('answers')} answers"
        raise UserError(problem, remedy, Place(path, 1))
    return entries


def _entry(row: dict[str, Any]) -> Entry:
    record, files = dict(row["answer"]), dict(row["files"])
    numbers = (record[key] for key in ("input_tokens", "output_tokens", "seconds"))
    is_sound = (
        isinstance(record["text"], str)
        and isinstance(record["tool_calls"], list)
        and isinstance(record["outcomes"], dict)
    )
    if not (is_sound and all(isinstance(number, int | float | None) for number in numbers)):
        raise ValueError("a field of the answer has the wrong type")
    if error := shape_problem(record["trace"]):
        raise ValueError(f"in its trace, {error}")
    stored = StoredAnswer(digest(files), record, float(row["created"]))
    return Entry(str(row["responder"]), str(row["key"]), stored, files)
