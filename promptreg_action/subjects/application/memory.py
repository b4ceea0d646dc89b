"""Notices that a process sends its model something from an earlier case."""

import json
from collections.abc import Iterator, Sequence

from promptreg_action.records import Answer, Request
from promptreg_action.subjects.application.session import Exchange

SHORTEST_QUERY = 8  # a shorter one counts only as a whole message
SHORTEST_REPLY = 20


class Memory:
    """This remembers what one process has been asked and told."""

    def __init__(self, harmless: set[str]) -> None:
        """`harmless` holds texts that a new process sends too, such as the examples in a prompt."""
        self.queries: set[str] = set()
        self.suspect: str | None = None
        self._harmless = harmless
        self._earlier: set[str] = set()
        self._standing: set[str] = set()  # messages that it sent before it could remember anything

    def holds_back(self, requests: Sequence[Request], exchange: Exchange, before: Sequence[Exchange]) -> bool:
        """Say whether a call holds an earlier case's query or reply. Once one has, the run is void.

        `requests` are what the application has been given so far, one for each turn.
        """
        if self._earlier and not self.suspect:
            request = requests[-1]
            messages = [text for text in _messages([exchange]) if text not in self._standing]
            sent = "\n".join(messages).casefold()
            found = [
                t
                for t in self._earlier
                if t in sent and (len(t) >= SHORTEST_QUERY or t in map(str.casefold, messages))
            ]
            if found := [text for text in found if text not in self._harmless]:
                given = [*(str(each.get("content")) for each in request.messages), str(request.vars)]
                own = "\n".join([*given, *_replies(before), json.dumps(given)]).casefold()
                self.suspect = next((text for text in found if text not in own), None)
        return self.suspect is not None

    def note(self, query: str, exchanges: Sequence[Exchange]) -> None:
        if not self.queries:
            self._standing = {
                text for text in _messages(exchanges) if query.casefold() not in text.casefold()
            }
        self.queries.add(query)
        texts = [
            query.strip(),
            *(text.strip() for text in _replies(exchanges) if len(text) >= SHORTEST_REPLY),
        ]
        self._earlier.update(
            form.casefold() for text in texts if text for form in (text, json.dumps(text)[1:-1])
        )


def was_sent(text: str, exchanges: Sequence[Exchange]) -> bool:
    return any(text in message.casefold() for message in _messages(exchanges))


def _messages(exchanges: Sequence[Exchange]) -> Iterator[str]:
    return (message["content"] for each in exchanges for message in each.call.described["messages"])


def _replies(exchanges: Sequence[Exchange]) -> Iterator[str]:
    return ((each.result.raw or each.result).text for each in exchanges if isinstance(each.result, Answer))
