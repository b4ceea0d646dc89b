"""Finds the user's messages among a server's requests, by the words that went on to a model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from promptreg_action.onboarding.init.candidates import QUERY_NAME
from promptreg_action.onboarding.init.watch.traffic import Place, Seen, leaves, name_of, value_at
from promptreg_action.records import Answer
from promptreg_action.subjects.application.session import Exchange
from promptreg_action.suite.passages import words_of

LEAST_SHARE_SENT = 0.6  # an application may correct or redact some words


def spaced(text: str) -> str:
    """Give its words in a form in which one text can be looked for in another."""
    return f" {' '.join(words_of(text))} "


@dataclass(eq=False)
class ModelTraffic:
    """These are the model calls that one message led to."""

    calls: Sequence[Exchange]

    @cached_property
    def sent(self) -> str:
        return spaced(" ".join(m["content"] for each in self.calls for m in each.call.described["messages"]))

    @cached_property
    def _asked(self) -> list[str]:
        turns = (
            [m["content"] for m in e.call.described["messages"] if m["role"] == "user"] for e in self.calls
        )
        return [spaced(each[-1]) for each in turns if each]

    @cached_property
    def replies(self) -> list[Answer]:
        """List the model's replies, the latest last."""
        results = (each.result for each in sorted(self.calls, key=lambda each: each.ended))
        return [each.raw or each for each in results if isinstance(each, Answer)]

    def likeness_to_a_query(self, text: str) -> float:
        """Score a text: 0 if few of its words were sent, and most for the user's whole last message."""
        words = words_of(text)
        if not words or (share := sum(f" {w} " in self.sent for w in words) / len(words)) < LEAST_SHARE_SENT:
            return 0
        own = spaced(text)
        return share + max((1 + len(own) / len(each) for each in self._asked if own in each), default=0)


@dataclass(eq=False)
class Message(ModelTraffic):
    """A message is a request to the server whose words went on to a model."""

    request: Seen
    answered_by: Seen  # the same request, or a later one, as when an EventSource fetches the answer

    @cached_property
    def candidates(self) -> dict[Place, float]:
        """Give the places that may hold the query, each with a score."""
        texts = (
            (p, text) for p, text in leaves(self.request.parts) if isinstance(text, str) and p[0] != "headers"
        )
        return {
            place: likeness
            + is_named
            + 0.1 * (-1 in place)
            - (re.search("(?i)system", name_of(place)) is not None)
            for place, text in texts
            if (is_named := bool(QUERY_NAME.fullmatch(name_of(place))))
            or re.search(r"\w\s+\w|[^\x00-\x7f]", text)
            if (likeness := self.likeness_to_a_query(text))
        }

    def query_at(self, place: Place) -> str:
        return str(value_at(self.request.parts, place))

    @property
    def likely_query(self) -> str:
        return self.query_at(max(self.candidates, key=self.candidates.__getitem__))


def messages_in(requests: Sequence[Seen], exchanges: Sequence[Exchange]) -> list[Message]:
    """Where a front end's server hands a message on to a back end, the outer request counts."""
    left = [each for each in exchanges if each.call.asks_a_model and isinstance(each.result, Answer)]
    found: list[Message] = []
    for request in (each for each in requests if each.method in ("GET", "POST")):
        calls = [each for each in left if request.began <= each.began <= request.ended]
        holders = [request, *_posted_just_before(request, requests, exchanges)] if calls else []
        if not (message := next((m for h in holders if (m := Message(calls, h, request)).candidates), None)):
            continue
        is_a_repeat = any(each.likely_query == message.likely_query for each in found)
        if request.ended < float("inf") and 200 <= request.status < 300:
            found.append(message)
        left = left if is_a_repeat else [each for each in left if each not in calls]
    # Another request may hold the same words, such as one for the chat's title, whose reply is shorter.
    by_query: dict[str, Message] = {}
    for message in found:
        other = by_query.setdefault(message.likely_query, message)
        if (
            _length_of_reply(message) > _length_of_reply(other)
            and message.request.target != other.request.target
        ):
            by_query[message.likely_query] = message
    return list(by_query.values())


def _posted_just_before(request: Seen, requests: Sequence[Seen], exchanges: Sequence[Exchange]) -> list[Seen]:
    """List the POSTs since the last model call, the latest first."""
    since = max((each.ended for each in exchanges if each.began < request.began), default=0)
    posts = (each for each in reversed(requests) if each.method == "POST" and each.status < 400)
    return [each for each in posts if since < each.began and each.began < request.began]


def _length_of_reply(message: Message) -> int:
    return len(message.replies[-1].text)


def query_places(messages: Sequence[Message]) -> list[Place]:
    """Rank the places. A long context may be sent too, but it is the query that differs in each message."""

    def rank(place: Place) -> tuple[int, float]:
        own = [each for each in messages if place in each.candidates]
        return len({each.query_at(place) for each in own}), sum(each.candidates[place] for each in own)

    return sorted({place: None for each in messages for place in each.candidates}, key=rank, reverse=True)


def conversations_of(messages: Sequence[Message], place: Place) -> list[list[Message]]:
    """A message continues a conversation if the model was sent the one before it too."""
    found: list[list[Message]] = []
    for message in (each for each in messages if place in each.candidates):
        earlier = spaced(found[-1][-1].query_at(place)) if found else None
        if earlier and earlier in message.sent.replace(spaced(message.query_at(place)), "  "):
            found[-1].append(message)
        else:
            found.append([message])
    return found
