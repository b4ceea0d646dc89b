"""Reads one case of a golden set."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from promptreg_action.checks.base import Check
from promptreg_action.checks.calls import CallsMatch
from promptreg_action.checks.cases import Case
from promptreg_action.checks.json_values import show
from promptreg_action.checks.refusal import ExpectedRefusal
from promptreg_action.checks.registry import SHORT_KEYS
from promptreg_action.checks.replies import CheckSettings
from promptreg_action.errors import Complain, Place, UserError, at, suggest
from promptreg_action.suite.checks import CheckReader
from promptreg_action.suite.conversations import read_history
from promptreg_action.suite.documents import Mapping, as_text, plain
from promptreg_action.suite.golden.scripts import has_turns, read_script, read_stubs, read_turns
from promptreg_action.values import Doubtful, listed

CHECK_KEYS = (*sorted(SHORT_KEYS), "checks")
KNOWN_KEYS = (
    *("id", "query", "category", "vars", "tags", "failure_mode"),
    *("history", "disputed", "calls_match", "twin_of", "draft", "not_converted", *CHECK_KEYS),
)


class Defaults(NamedTuple):
    """These are what the suite gives every case."""

    reader: CheckReader
    checks: Sequence[Check]
    settings: CheckSettings
    sliced_fields: Sequence[str]
    query_name: str
    needs_no_check: bool  # the suite compares the two sides' answers
    has_user: bool = False  # the suite has a simulated user
    has_stubs: bool = False


def read_calls_match(written: Any, default: CallsMatch, complain: Complain) -> CallsMatch:
    if written is None:
        return default
    if not (isinstance(written, dict) and all(isinstance(value, bool) for value in written.values())):
        raise complain("has a `calls_match` that is not a set of switches", "Write it as {ordered: false}.")
    for key in written.keys() - CallsMatch._fields:
        raise complain(f"has the unknown key '{key}' in `calls_match`", suggest(key, CallsMatch._fields))
    return default._replace(**written)


def read_must_pass(row: Any, path: str) -> bool | None:
    """Read the switch. Any other value gives None, since earlier releases took that for metadata."""
    value = row.get("must_pass", False)
    if isinstance(value, str) and path.lower().endswith((".csv", ".tsv", ".xlsx")):
        return {"true": True, "yes": True, "false": False, "no": False, "": False}.get(value.casefold())
    return value if isinstance(value, bool) else None


@cache
def _misspelt(key: str) -> str | None:
    """Find the known key that is at most one slip away, apart from letter case and separators."""
    typed = re.sub(r"[\s_-]", "", key).casefold()
    for known in KNOWN_KEYS:
        wanted = known.replace("_", "")
        shared = sum(
            block.size for block in difflib.SequenceMatcher(None, typed, wanted).get_matching_blocks()
        )
        # One other letter turns a short key into a word of its own: `task` is not `tags`, nor `args` `vars`.
        another_word = len(typed) == len(wanted) <= 4 and sorted(typed) != sorted(wanted)
        one_slip = shared >= max(len(typed), len(wanted)) - 1 and not another_word
        if typed == wanted or (known != "id" and one_slip):
            return known
    return None


class CaseReader:
    """This turns one row of a golden file into a case."""

    def __init__(self, row: Mapping, path: str, defaults: Defaults, category: str | None) -> None:
        self.category = category
        self.row = row
        self.path = path
        self.defaults = defaults

    def case(self) -> Case:
        row, settings = self.row, self.defaults.settings
        for key in row:
            if key not in KNOWN_KEYS and (known := _misspelt(key)) and known not in row:
                raise self._at(key)(f"has the unknown key '{key}'", f"Did you mean '{known}'?")
        case_id = "" if row.get("id") is None else self._label("id")
        turns = read_turns(row, self._at("turns")) if has_turns(row) else []
        query, query_name, variables = self._inputs(turns)
        script = read_script(row, turns, self._at("user_goal"), has_user=self.defaults.has_user)
        if script and not query_name:
            raise self._at("user_goal")("has a `user_goal` and no `query`", "Add the user's first message.")
        calls_match = read_calls_match(row.get("calls_match"), settings.calls_match, self._at("calls_match"))
        is_usual = calls_match is settings.calls_match
        return Case(
            id=case_id,
            name=case_id,
            query=query,
            query_name=query_name,
            category=self.category or self._label("category"),
            checks=self._checks(turns),
            place=Place(self.path, row.line),
            vars=variables,
            failure_mode=self._text("failure_mode", required=False) or None,
            history=read_history(row["history"], self._at("history")) if "history" in row else (),
            settings=settings if is_usual else settings._replace(calls_match=calls_match),
            disputed=self._disputed(),
            must_pass=read_must_pass(row, self.path) is True,
            slices=self._slices(),
            perturbed_from=self._text("twin_of", required=False) or None,
            script=script,
            stubs=read_stubs(row, self._at("stubs")) if self.defaults.has_stubs else {},
            written=row,
        )

    def _inputs(self, turns: list[dict[str, Any]]) -> tuple[str, str | None, dict[str, Any]]:
        """Give the query, the name that templates know it by, and the other variables."""
        variables, name = self._vars(), self.defaults.query_name
        if turns or "query" in self.row or not variables:
            if "query" in variables:
                raise self._at("vars")(
                    "sets `query` in `vars`", "Rename it: `query` is the case's own query."
                )
            return turns[0]["query"] if turns else self._text("query"), name, variables
        name = next(iter(variables)) if len(variables) == 1 else name
        if isinstance(query := variables.get(name), Doubtful):
            raise query.error
        if isinstance(query, str):
            return variables.pop(name), name, variables
        return "; ".join(f"{name}: {show(value)}" for name, value in variables.items()), None, variables

    def _checks(self, turns: list[dict[str, Any]]) -> tuple[Check, ...]:
        reader, of_the_suite = self.defaults.reader, self.defaults.checks
        short, entries = (
            reader.short_keys(self.row, self._at),
            reader.entries(self.row.get("checks"), self._at("checks")),
        )
        complain = self._at("turns")
        of_turns = [
            check.model_copy(update={"turn": number})
            for number, turn in enumerate(turns, 1)
            for check in (
                *reader.short_keys(turn, lambda _: complain),
                *reader.entries(turn.get("checks"), complain),
            )
        ]
        of_the_last = (*short, *entries, *(check for check in of_turns if check.turn == len(turns)))
        if any(isinstance(check, ExpectedRefusal) for check in of_the_last):
            # A refusal cannot have the form that the suite requires of answers. Its bans still hold.
            of_the_suite = [check for check in of_the_suite if check.forbids]
        checks = (*of_turns, *short, *of_the_suite, *entries)
        if not (
            checks or self.defaults.needs_no_check or self.row.get("draft") or self.row.get("not_converted")
        ):
            remedy = (
                f"Add one of: {', '.join(CHECK_KEYS)}. Or map a name of yours: "
                "`columns: {expected: NAME}`. With `no_worse` on the suite, a case needs none."
            )
            raise self._at("id")("has no check, so it could never fail", remedy)
        return checks

    def _disputed(self) -> str | None:
        if self.row.get("disputed") is True:
            raise self._at("disputed")("is disputed with no reason", "Write why, in place of `true`.")
        return (
            None
            if self.row.get("disputed") is False
            else self._text("disputed", required=False).strip() or None
        )

    def _slices(self) -> tuple[str, ...]:
        if self.row.get("twin_of") is not None:
            return ("source=noisy",)
        if not self.defaults.sliced_fields:
            return ()
        fields = {
            "source": "clean",
            **self._vars(),
            **{k: v for k, v in self.row.items() if v not in (None, "")},
        }
        labels = (
            f"{name}={unicodedata.normalize('NFC', text.strip())}"
            for name in self.defaults.sliced_fields
            for value in listed(fields.get(name))
            if (text := as_text(value))
        )
        return tuple(dict.fromkeys(labels))

    def _vars(self) -> dict[str, Any]:
        values = self.row.get("vars") or {}
        if not isinstance(values, dict):
            raise self._at("vars")("has `vars` that are not named", "Write them as `name: value` pairs.")
        return {name: plain(value) for name, value in values.items()}

    def _text(self, key: str, *, required: bool = True) -> str:
        value = self.row.get(key)
        if value is None and required:
            raise self._at(key)(
                f"has no `{key}`", "Every case needs a `query`, and a `category` if others have one."
            )
        if (text := "" if value is None else as_text(value)) is None:
            remedy = "Write one string; quote it if it holds ': '."
            if isinstance(value, dict) and value:
                path = f"`columns: {{{key}: COLUMN.{next(iter(value))}}}`"
                remedy += (
                    f" If it is an object on purpose, name one of its keys ({', '.join(value)}): {path}."
                )
            raise self._at(key)(f"has a `{key}` that is not text", remedy)
        return text

    def _label(self, key: str) -> str:
        if label := unicodedata.normalize("NFC", self._text(key).strip()):
            return label
        raise self._at(key)(
            f"has an empty `{key}`", "Fill it in. In a spreadsheet, merged cells count as empty."
        )

    def _at(self, key: str) -> Complain:
        def complain(problem: str, remedy: str) -> UserError:
            case_id = as_text(self.row.get("id"))
            subject = f"case '{case_id}'" if case_id else "this case"
            return at(Place(self.path, self.row.line_of(key)), subject)(problem, remedy)

        return complain
