"""Case results in shorthand: `PF*2 EP` is two cases from pass to fail, and one from error to pass."""

from dataclasses import replace

from promptreg_action.checks.cases import Case
from promptreg_action.checks.grading import Outcome
from promptreg_action.errors import Place, at
from promptreg_action.suite.checks import CheckReader
from promptreg_action.suite.documents import parse_yaml
from promptreg_action.verdict.results import CaseResult

OUTCOMES = {"P": Outcome("pass"), "F": Outcome("fail"), "E": Outcome("error", error="down")}


def case(category, number):
    name = f"{category}-{number}"
    return Case(name, name, name, category, (), Place("golden.jsonl"))


def checks(entries=(), **short_keys):
    """As a golden set has them. `entries` is `checks`, as values or as YAML."""
    reader, complain = CheckReader(None, ""), at(Place("golden.yaml"), "it")
    written = parse_yaml(entries, "golden.yaml") if isinstance(entries, str) else list(entries)
    return (*reader.short_keys(short_keys, lambda _: complain), *reader.entries(written, complain))


def expecting(entries=(), **short_keys):
    return replace(case("any", 1), checks=checks(entries, **short_keys))


def samples(letters):
    return tuple(OUTCOMES[letter] for letter in letters if letter != "-")


def results(**categories):
    made = []
    for category, shorthand in categories.items():
        groups = (word.partition("*") for word in shorthand.split())
        pairs = [pair for pair, _, times in groups for _ in range(int(times or 1))]
        made += [
            CaseResult(case(category, n), samples(pair[0]), samples(pair[1])) for n, pair in enumerate(pairs)
        ]
    return made
