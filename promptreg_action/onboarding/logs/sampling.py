"""Picks a varied sample from a stream of conversations, in bounded memory."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple
from zlib import crc32

from promptreg_action.onboarding.logs.conversations import Conversation
from promptreg_action.suite.passages import words_of

POOL = 1500
NEAR_DUPLICATE = 0.8  # the share of words in common
MOST_WORDS = 60


class _Entry(NamedTuple):
    topic: int  # the least hash of its words, which similar texts tend to share
    words: str
    conversation: Conversation


class Sample:
    """A sample keeps a bounded pool of conversations, and picks varied ones from it."""

    def __init__(self) -> None:
        self._pool: dict[int, _Entry] = {}

    def offer_all(self, conversations: Iterable[Conversation]) -> None:
        for conversation in conversations:
            self._offer(conversation)

    def _offer(self, conversation: Conversation) -> None:
        """A reply such as "yes" is told from others by the question before it. Numbers make no difference."""
        asked = [turn["content"] for turn in conversation.history if turn["role"] == "user"][-1:]
        # Both ends, since a template may put the same words at either.
        own = words_of(re.sub(r"\d+", "0", f"{conversation.query[:500]} {conversation.query[500:][-500:]}"))
        own = own if len(own) <= MOST_WORDS else own[: MOST_WORDS // 2] + own[-MOST_WORDS // 2 :]
        words = sorted({*own, *words_of(" ".join(asked)[:200])}) or [conversation.query[:100]]
        if (name := crc32(" ".join(words).encode())) not in self._pool:
            topic = min(crc32(word.encode()) for word in words)
            self._pool[name] = _Entry(topic, " ".join(words), conversation)
        if len(self._pool) >= 2 * POOL:
            self._shrink()

    def _shrink(self) -> None:
        """Every topic keeps one before any keeps two, so that a rare one is not crowded out."""
        seen: Counter[int] = Counter()
        ranks = {}
        for name in sorted(self._pool):
            ranks[name] = seen[topic := self._pool[name].topic]
            seen[topic] += 1
        self._pool = {name: self._pool[name] for name in sorted(ranks, key=ranks.__getitem__)[:POOL]}

    def varied(self, size: int) -> list[Conversation]:
        """Pick conversations so that each is the least like those before it."""
        words = {name: frozenset(entry.words.split()) for name, entry in self._pool.items()}
        nearest, chosen = dict.fromkeys(words, 0.0), list[Conversation]()
        while nearest and len(chosen) < size:
            new = words[name := min(nearest, key=nearest.__getitem__)]
            chosen.append(self._pool[name].conversation)
            del nearest[name]
            likeness = (
                (n, max(old, len(new & words[n]) / (len(new | words[n]) or 1))) for n, old in nearest.items()
            )
            nearest = {other: share for other, share in likeness if share < NEAR_DUPLICATE}
        return chosen
