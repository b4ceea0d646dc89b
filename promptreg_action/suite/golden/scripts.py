"""Reads the keys that make a case a conversation, and a case's own stubs.

Earlier releases took these names for metadata. So a value of another shape is passed over with a note.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from promptreg_action.checks.cases import Case
from promptreg_action.checks.registry import SHORT_KEYS
from promptreg_action.errors import Complain, suggest
from promptreg_action.phrase import Phrase, listed
from promptreg_action.records import Script
from promptreg_action.suite.documents import as_text, plain
from promptreg_action.suite.limits import MOST_TURNS
from promptreg_action.suite.settings import VariantSettings

_TURN_KEYS = ("query", "checks", *SHORT_KEYS)


def has_turns(row: Any) -> bool:
    """A case with neither a query nor variables has never loaded, so its `turns` cannot be metadata."""
    if "query" in row or "turns" not in row:
        return False
    turns = row["turns"]
    is_exact = isinstance(turns, list) and turns and all(isinstance(t, dict) and "query" in t for t in turns)
    return bool(is_exact or not row.get("vars"))


def read_turns(row: Any, complain: Complain) -> list[dict[str, Any]]:
    """Give each turn as a mapping whose `query` is text."""
    if not (isinstance(row["turns"], list) and row["turns"]):
        raise complain("has `turns` that are not a list", "Write each turn as `- query: ...`.")
    if len(row["turns"]) > MOST_TURNS:
        raise complain(
            f"has more than the limit of {MOST_TURNS} turns", "Put the early ones under `history`."
        )
    turns = [turn if isinstance(turn, dict) else {"query": turn} for turn in row["turns"]]
    for number, turn in enumerate(turns, 1):
        for key in (key for key in turn if key not in _TURN_KEYS):
            remedy = "A turn is what the user says. Canned messages go under `history`."
            raise complain(
                f"has the unknown key '{key}' in turn {number}",
                remedy if key == "role" else suggest(key, _TURN_KEYS),
            )
        if not (as_text(turn.get("query")) or "").strip():
            raise complain(
                f"has no text for the `query` of turn {number}",
                "Write one string; quote it if it holds ': '.",
            )
    return [{**turn, "query": as_text(turn["query"])} for turn in turns]


def read_script(
    row: Any, turns: list[dict[str, Any]], complain: Complain, *, has_user: bool
) -> Script | None:
    later = tuple(turn["query"] for turn in turns[1:])
    if not (has_user and "user_goal" in row):
        return Script(later) if turns else None
    goal, most = as_text(row["user_goal"]), as_text(row.get("max_turns") or Script().max_turns) or ""
    if not (goal and goal.strip()):
        if row["user_goal"] in (None, ""):  # an empty cell
            return Script(later) if turns else None
        raise complain("has a `user_goal` that is not text", "Write one string; quote it if it holds ': '.")
    if not (most.isdecimal() and len(turns) < int(most) <= MOST_TURNS):
        problem = f"needs a `max_turns` from {len(turns) + 1} to {MOST_TURNS}"
        raise complain(problem, "It counts all of the user's messages, the written ones included.")
    return Script(later, goal.strip(), int(most))


def read_stubs(row: Any, complain: Complain) -> dict[str, Any]:
    if not isinstance(written := row.get("stubs") or {}, dict):
        raise complain("has `stubs` that are not named", "Write them as `NAME: RESULT` pairs.")
    return dict(plain(written))


def idle_keys(cases: Sequence[Case], settings: VariantSettings) -> Iterator[tuple[Case, Phrase]]:
    """Describe each key that has no effect, along with the first case that has it."""
    having: dict[tuple[str, str], list[Case]] = {}
    for case in cases:
        for found in _idle_in(case.written, bool(settings.simulated_user), settings.stubs is not None):
            having.setdefault(found, []).append(case)
    for (key, reason), own in having.items():
        yield own[0], Phrase(f"`{key}` has no effect in {{}}: {reason}.", listed([c.name for c in own]))


def _idle_in(row: Any, has_user: bool, has_stubs: bool) -> Iterator[tuple[str, str]]:
    if isinstance(row.get("turns"), list) and not has_turns(row):
        yield "turns", "a case with turns has no `query` of its own, and each turn needs one"
    for key in ("user_goal", "max_turns"):
        if row.get(key) and not has_user:
            yield key, "the suite has no `simulated_user`"
    if has_user and row.get("max_turns") and not row.get("user_goal"):
        yield "max_turns", "it limits only a `user_goal`"
    if row.get("stubs") and not has_stubs:
        yield "stubs", "the suite has no `stubs`"
