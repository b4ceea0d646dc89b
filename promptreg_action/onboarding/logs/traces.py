"""Picks one conversation from each trace, since its inner steps hold prompts that no user typed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from promptreg_action.onboarding.logs.conversations import Conversation
from promptreg_action.values import listed

MOST_OPEN_TRACES = 2000  # a trace's records are taken to lie near each other
_TRACE_KEYS = ("traceId", "traceID", "trace_id", "traceid")
_PARENT_KEYS = (
    *("parentObservationId", "parent_observation_id", "parentobservationid"),
    *("parentSpanId", "parent_span_id", "parent_id", "parent_run_id", "parent", "references"),
)
_START_KEYS = ("startTimeUnixNano", "startTime", "start_time", "starttime")


def is_inner(record: Any) -> bool:
    return isinstance(record, dict) and any(map(record.get, _PARENT_KEYS))


def _trace_of(record: dict[str, Any]) -> Any:
    own = (
        each.get(key)
        for each in (record, *listed(record.get("context")))
        if isinstance(each, dict)
        for key in _TRACE_KEYS
    )
    is_a_langfuse_trace = "input" in record and "id" in record
    name = next(filter(None, own), record["id"] if is_a_langfuse_trace else None)
    return name if isinstance(name, str | int) else None


@dataclass
class _Trace:
    outer: Conversation | None = None
    first_inner: Conversation | None = None
    started: tuple[int, str] = (0, "")  # of the inner one

    def conversation(self) -> Conversation:
        """The first model call may add the history, if it was sent the same query."""
        outer, inner = self.outer, self.first_inner
        if outer and inner and outer.query == inner.query:
            return Conversation(outer.query, outer.history or inner.history, outer.answer or inner.answer)
        found = outer or inner
        assert found
        return found


class Traces:
    """This gathers records by their trace, and gives one conversation for each trace."""

    def __init__(self) -> None:
        self._open: dict[object, _Trace] = {}

    def add(self, record: dict[str, Any], conversation: Conversation) -> Iterator[Conversation]:
        """Yield the conversations that are settled."""
        if (name := _trace_of(record)) is None:
            yield conversation
            return
        trace = self._open.setdefault(name, _Trace())
        start = next((value for key in _START_KEYS if (value := record.get(key))), "")
        started = (start, "") if isinstance(start, int) else (0, str(start))
        if is_inner(record):
            if not trace.first_inner or started < trace.started:
                trace.first_inner, trace.started = conversation, started
        elif not trace.outer or conversation.query == trace.outer.query:
            trace.outer = max(conversation, trace.outer or conversation, key=lambda each: len(each.history))
        elif not any(key in record for key in _PARENT_KEYS):  # the log has no tree, and only shares an id
            yield conversation
        if len(self._open) > MOST_OPEN_TRACES:
            yield self._open.pop(next(iter(self._open))).conversation()

    def rest(self) -> Iterator[Conversation]:
        return (each.conversation() for each in self._open.values())
