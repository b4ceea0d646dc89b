"""Maps the names that a golden file uses onto ours."""

import re
from collections.abc import Iterable
from typing import Any

from promptreg_action.errors import Place, UserError, suggest
from promptreg_action.suite.documents import Mapping, plain_name
from promptreg_action.suite.golden.cases import KNOWN_KEYS
from promptreg_action.suite.golden.nested import ABSENT, at_path, with_inputs_unpacked

LONGEST_EXACT_ANSWER = 6  # words
_PATH = re.compile(r"[\w-]+(\.[\w-]+)+")
_OURS = (*KNOWN_KEYS, "source")
_KNOWN = {plain_name(key): key for key in _OURS}
# What other tools and people call them, the likeliest first.
_USUAL_NAMES = {
    "query": "question input inputs prompt utterance message usermessage userinput userquery text request",
    "expected": "expectedoutput expectedanswer expectedresponse expectedlabel expectedresult correctanswer "
    "groundtruth truth ideal reference target label answer output outputs intent",
    "category": "topic group type kind class section intent label",
    "id": "caseid testid no number #",
}
_LONGER_NAMES = {
    "query": r"(?!expect|correct|answer|output|reply|resp).+(question|message|query|text|input|utterance)",
    "expected": r"(expected|correct|desired|should).+|(right|true|gold|golden|ideal)(answer|label|output)",
    "category": r".+category",
}


def guess_columns(names: Iterable[str]) -> dict[str, str]:
    """Guess which column is which, for `init` and for error messages. Loading itself never guesses."""
    by_plain = {plain_name(name): name for name in names}
    has_check = any(re.match("expect|mustnot|checks", name) for name in by_plain.keys() & _KNOWN.keys())
    guessed: dict[str, str] = {}
    for ours, usual in _USUAL_NAMES.items():
        if ours in by_plain or (ours == "expected" and has_check):
            continue
        words = (word for name in usual.split() for word in by_plain if word == name)
        pattern = _LONGER_NAMES.get(ours)
        longer = (word for word in by_plain if pattern and word not in _KNOWN and re.fullmatch(pattern, word))
        if found := next(words, None) or next(longer, None):
            guessed[ours] = by_plain[found]
    return guessed


class Columns:
    """This applies a suite's `columns` to tables and to objects."""

    def __init__(self, written: dict[str, list[str]], place: Place) -> None:
        self.place = place
        self.variables = written.get("vars")
        self.theirs = {ours: names[0] for ours, names in written.items() if ours != "vars" and names}
        for ours, names in written.items():
            if ours not in _OURS:
                is_reversed = names and names[0] in _OURS
                remedy = f"Ours come first: `{names[0]}: {ours}`." if is_reversed else suggest(ours, _OURS)
                raise UserError(f"`columns` has the unknown key '{ours}'", remedy, place)
            if ours != "vars" and len(names) != 1:
                raise UserError(f"`columns` must give one name for '{ours}'", "Correct it.", place)
        self.paths = [name for names in written.values() for name in names if _PATH.fullmatch(name)]
        self._targets: dict[str, list[str]] = {}
        for ours, theirs in self.theirs.items():
            self._targets.setdefault(plain_name(theirs), []).append(ours)
        for name, targets in self._targets.items():
            # Under `category: expected` or `expected: category`, the column keeps its own job too.
            own = _KNOWN.get(name)
            if own and own not in self.theirs and (own == "category" or targets == ["category"]):
                targets.append(own)

    def keys_for(self, heading: str, others: Iterable[str]) -> list[str]:
        """List our keys that a table's column fills. One column may be both the category and the answer."""
        name = plain_name(heading)
        if name in self._targets:
            return self._targets[name]
        is_replaced = plain_name(self.theirs.get(_KNOWN.get(name, ""), "")) in set(
            map(plain_name, others)
        ) - {""}
        return [_KNOWN[name]] if name in _KNOWN and not is_replaced else []

    def is_variable(self, name: str) -> bool:
        return plain_name(name) in map(plain_name, self.variables or ())

    def applied(self, row: Mapping) -> Mapping:
        """Rename the keys of a case that is an object."""
        if not (self._targets or self.variables):
            return row
        row = self._with_nested_values(row)
        mapped = Mapping(row)
        mapped.line, mapped.key_lines = row.line, dict(row.key_lines or {})
        for name in [name for name in row if plain_name(name) in self._targets]:
            del mapped[name]
        for name, value in row.items():
            for ours in self._targets.get(plain_name(name), ()):
                mapped[ours], mapped.key_lines[ours] = value, row.line_of(name) or 1
        lifted: dict[str, Any] = {}
        for name, value in ((name, value) for name, value in row.items() if self.is_variable(name)):
            # An object is a variable, and so is each of its keys.
            inner = {k: v for k, v in value.items() if k != "query"} if isinstance(value, dict) else {}
            lifted = {**inner, **lifted, name.rpartition(".")[2] if name in self.paths else name: value}
        if lifted and isinstance(own := mapped.get("vars") or {}, dict):
            mapped["vars"] = {**lifted, **own}
        return with_inputs_unpacked(mapped)

    def _with_nested_values(self, row: Mapping) -> Mapping:
        found = {path: value for path in self.paths if (value := at_path(row, path)) is not ABSENT}
        if not found:
            return row
        # What is left of their objects must not pass for one of our keys, as `expected` would.
        roots = {plain_name(path.partition(".")[0]) for path in found} - self._targets.keys()
        flat = Mapping({k: v for k, v in row.items() if plain_name(k) not in roots & _KNOWN.keys()} | found)
        flat.line, flat.key_lines = row.line, row.key_lines
        return flat


def is_prose(text: str) -> bool:
    """No model would repeat such an answer word for word."""
    return len(text.split()) > LONGEST_EXACT_ANSWER and text[0] not in "[{"


def mapping_hint(example: dict[str, Any]) -> str:
    """`example` has a value, or None, for each column."""
    guessed = {"query": "NAME", **guess_columns(example)}
    answer = example.get(guessed.get("expected", ""))
    renamed = {"expected": "same_meaning_as"} if isinstance(answer, str) and is_prose(answer) else {}
    pairs = ", ".join(f"{renamed.get(ours, ours)}: {theirs}" for ours, theirs in guessed.items())
    judge = " The answers are prose, so the suite needs a `judge`." * bool(renamed)
    return f"It has {', '.join(list(example)[:12])}. Map them in the suite: `columns: {{{pairs}}}`.{judge}"
