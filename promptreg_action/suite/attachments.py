"""Images and PDFs. A request names each as `file://PATH`, and its content is added only when it is sent."""

import base64
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from promptreg_action.change.paths import join_inside
from promptreg_action.errors import Place, UserError
from promptreg_action.records import Attachment, Request
from promptreg_action.suite.files import Files

_REFERENCE = re.compile(r"(?i)file://[^\n]+\.(png|jpe?g|gif|webp|pdf)")
_SIGNATURES = {
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8": "image/gif",
    rb"RIFF....WEBP": "image/webp",
    rb".{0,1024}?%PDF-": "application/pdf",
}
Message = dict[str, Any]


def is_attachment(value: object) -> bool:
    return isinstance(value, str) and value.startswith("file://") and bool(_REFERENCE.fullmatch(value))


def attachments_in(value: Any, files: Files, folders: Sequence[str], place: Place) -> tuple[Attachment, ...]:
    """Find the attachments that the strings in `value` name. The first folder that has the file counts."""
    found = []
    for name in dict.fromkeys(_names(value)):
        paths = [path for folder in folders if (path := join_inside(folder, name.removeprefix("file://")))]
        path = next(filter(files.exists, paths), next(iter(paths), None))
        content = files.snapshot.fingerprint(path) if path else None
        found.append(Attachment(name, content, partial(_data_url, files, path, place)))
    return tuple(found)


def _names(value: Any) -> Iterator[str]:
    if is_attachment(value):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _names(item)


def _data_url(files: Files, path: str | None, place: Place) -> str:
    if path is None:
        raise UserError("a file:// path leads outside the repository", "Move the file inside.", place)
    content = files.content(path, place)
    kind = next((kind for start, kind in _SIGNATURES.items() if re.match(start, content, re.DOTALL)), None)
    if kind is None:
        raise UserError(f"{path} is not a PNG, JPEG, GIF, WebP or PDF file", "Convert it to one.", place)
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def with_file_contents(request: Request) -> list[Message]:
    """Give the messages, with each attachment as a content part in OpenAI's chat format."""
    if not request.attachments:
        return request.messages
    named = {attachment.name: attachment for attachment in request.attachments}
    messages, moved = [], []
    for message in request.messages:
        content = message.get("content")
        written = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
        parts = [piece for part in written for piece in _filled(part, named)]
        if message["role"] != "user":  # no API takes a file in any other message
            moved += [part for part in parts if part["type"] != "text" and part not in written]
        messages.append(
            {**message, "content": parts} if message["role"] == "user" and parts != written else message
        )
    if moved:
        users = [n for n, message in enumerate(messages) if message["role"] == "user"]
        last = messages[users[-1]]["content"] if users else []
        parts = [*moved, *([{"type": "text", "text": last}] if isinstance(last, str) else last)]
        position = users[-1] if users else len(messages)
        messages[position : position + 1] = [{"role": "user", "content": parts}]
    return messages


def _filled(part: dict[str, Any], named: Mapping[str, Attachment]) -> list[dict[str, Any]]:
    if part.get("type") != "text":
        name = next((name for name in _names(part) if name in named), None)
        return [_part_for(named[name], part) if name else part]
    names = "|".join(map(re.escape, sorted(named, key=len, reverse=True)))
    if len(pieces := re.split(f"({names})", part["text"])) == 1:
        return [part]
    return [
        _part_for(named[p], {}) if p in named else {"type": "text", "text": p} for p in pieces if p.strip()
    ]


def _part_for(attachment: Attachment, written: dict[str, Any]) -> dict[str, Any]:
    url, marks = attachment.data_url(), {key: written[key] for key in written.keys() & {"cache_control"}}
    if url.startswith("data:application/pdf"):
        return {
            "type": "file",
            "file": {"filename": posixpath.basename(attachment.name), "file_data": url},
            **marks,
        }
    options = written["image_url"] if isinstance(written.get("image_url"), dict) else {}
    return {"type": "image_url", "image_url": {**options, "url": url}, **marks}
