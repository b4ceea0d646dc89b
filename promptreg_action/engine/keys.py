"""Computes cache keys for requests that share a long prompt, and hashes the shared start only once."""

import hashlib
import json
import secrets
from collections.abc import Iterator, Sequence
from typing import Any

from promptreg_action.digest import ENCODER, digest

CHUNK = 2048  # characters
_GAP = secrets.token_hex(16)  # stands for a long text while the rest is encoded
_Piece = tuple[str, bool]  # a text, and whether it is JSON already


class KeyHasher:
    """This remembers the state of the hash after each piece of the last request."""

    def __init__(self) -> None:
        self._last: Sequence[tuple[_Piece, Any]] = ()

    def key(self, name: str, messages: list[dict[str, Any]], *rest: object) -> str:
        """Give `digest([name, messages, *rest])`."""
        if not (long_texts := [each["content"] for each in messages if _is_long(each)]):
            return digest([name, messages, *rest])
        with_gaps = [{**each, "content": _GAP} if _is_long(each) else each for each in messages]
        pieces = list(_pieces(ENCODER.encode([name, with_gaps, *rest]), long_texts))
        steps = []
        for piece, known in zip(pieces, self._last, strict=False):
            if piece != known[0]:
                break
            steps.append(known)
        state = steps[-1][1] if steps else hashlib.sha256()
        for text, is_json in pieces[len(steps) :]:
            state = state.copy()
            state.update((text if is_json else json.dumps(text)[1:-1]).encode())
            steps.append(((text, is_json), state))
        self._last = steps
        return state.hexdigest()


def _is_long(message: dict[str, Any]) -> bool:
    return isinstance(content := message.get("content"), str) and len(content) > 2 * CHUNK


def _pieces(encoded: str, long_texts: Sequence[str]) -> Iterator[_Piece]:
    for before, text in zip(encoded.split(_GAP), [*long_texts, ""], strict=True):
        yield before, True
        yield from ((text[start : start + CHUNK], False) for start in range(0, len(text), CHUNK))
