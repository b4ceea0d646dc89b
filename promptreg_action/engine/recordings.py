"""Answers and traces as sorted JSON Lines that can be committed."""

import json
import posixpath
import re
from collections.abc import Iterable
from typing import Any

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.digest import digest
from promptreg_action.engine.cache import CacheEntry, stored_answer
from promptreg_action.engine.payloads import pack, unpacker
from promptreg_action.errors import Place, UserError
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


def to_text(entries: Iterable[CacheEntry]) -> str:
    payloads: dict[str, Any] = {}
    rows = []
    for entry in entries:
        record = entry.record()
        last_message = str(record["trace"]["prompt"]["assembled"][-1].get("content"))
        rows.append(
            {
                "asked": last_message[-80:],  # to sort and read by
                "key": entry.key,
                "responder": entry.responder,
                "created": round(entry.answer.created, 3),
                "answer": pack(dict(sorted(record.items())), payloads.__setitem__),
                "files": pack(dict(entry.files), payloads.__setitem__, "fragments"),
            }
        )
    rows.sort(key=lambda row: (row["asked"], row["key"], row["created"]))
    lines = [
        {"kind": _KIND, "format": FORMAT_VERSION, "answers": len(rows)},
        *({"payload": name, "value": payloads[name]} for name in sorted(payloads)),
        *rows,
    ]
    return "".join(f"{readable_json(line)}\n" for line in lines)


def read_recording(snapshot: Snapshot, path: str) -> list[CacheEntry]:
    """Read a recording's entries. A missing file has none."""
    return from_text(Files(snapshot).text(path), path) if snapshot.exists(path) else []


def from_text(text: str, path: str) -> list[CacheEntry]:
    payloads: dict[str, Any] = {}
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    entries, number, unpack = [], 1, unpacker(payloads.__getitem__).decode
    try:
        header = json.loads(lines[0][1]) if lines else None
        if not isinstance(header, dict) or header.get("kind") != _KIND:
            raise ValueError("its first line is not its header")
        if (version := header.get("format")) != FORMAT_VERSION:
            problem = f"the recording has format {version!r}, and this promptreg reads {FORMAT_VERSION}"
            raise UserError(problem, "Upgrade promptreg. The file was left as it is.", Place(path, 1))
        for number, line in lines[1:]:  # noqa: B007 (an error names the line)
            if "payload" in (row := json.loads(line)):
                payloads[row["payload"]] = row["value"]
                continue
            row = unpack(line)
            files, answer = dict(row["files"]), stored_answer(row["answer"], row["created"])
            entries.append(CacheEntry(str(row["responder"]), str(row["key"]), digest(files), files, answer))
        if len(entries) != header.get("answers"):
            number = 1
            raise ValueError(f"it holds {len(entries)} of {header.get('answers')} answers")
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        details = {KeyError: f"{error} is missing", json.JSONDecodeError: "invalid JSON"}
        detail = details.get(type(error), error)
        remedy = "Restore it from git, or delete it and run `promptreg record`. It was left as it is."
        raise UserError(f"the recording is damaged: {detail}", remedy, Place(path, number)) from error
    return entries
