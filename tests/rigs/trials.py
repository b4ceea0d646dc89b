"""Trials in shorthand: `PF*2 EP` is two cases that went from pass to fail, and one from error to pass."""

from dataclasses import replace

from promptreg_action.errors import Place
from promptreg_action.scoring.cases import Case, Expectations
from promptreg_action.scoring.checks import Outcome
from promptreg_action.scoring.trials import Trial

OUTCOMES = {"P": Outcome("pass"), "F": Outcome("fail"), "E": Outcome("error", error="down")}


def case(category, number):
    name = f"{category}-{number}"
    return Case(name, name, name, category, Expectations(answers=("yes",)), Place("golden.jsonl"))


def expecting(expectations):
    return replace(case("any", 1), expects=expectations)


def samples(letters):
    return [OUTCOMES[letter] for letter in letters if letter != "-"]


def trials(**categories):
    made = []
    for category, shorthand in categories.items():
        groups = (word.partition("*") for word in shorthand.split())
        pairs = [pair for pair, _, times in groups for _ in range(int(times or 1))]
        made += [Trial(case(category, n), samples(pair[0]), samples(pair[1])) for n, pair in enumerate(pairs)]
    return made
