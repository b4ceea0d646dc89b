"""Pairs prompts with their cases, and words each pair as a suite."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from promptreg_action.change.paths import relative_to
from promptreg_action.onboarding.init.candidates import telling_words
from promptreg_action.onboarding.init.datasets import Dataset, are_labels
from promptreg_action.onboarding.init.prompts import FoundPrompt
from promptreg_action.suite.documents import plain_name
from promptreg_action.suite.golden.columns import is_prose

_QUERY_WORDS = re.compile("(?i)query|question|input|message|text|ticket|request")


class Pair(NamedTuple):
    """A pair is a prompt, and the file that may hold its cases."""

    prompt: FoundPrompt
    dataset: Dataset | None

    @property
    def brings_cases(self) -> bool:
        return self.prompt.has_own_format and bool(re.search("(?m)^testData:", self.prompt.text))

    @property
    def name(self) -> str:
        names = [self.prompt.address, self.dataset.address if self.dataset else ""]
        return next((word for name in names for word in telling_words(name)), "main")

    @property
    def affinity(self) -> float:
        """Score the pair: above 1 if they are named alike, or most answers stand in the prompt."""
        assert self.dataset
        ours, theirs = telling_words(self.prompt.address), telling_words(self.dataset.address)
        answers, text = {answer.casefold() for answer in self.dataset.answers}, self.prompt.text.casefold()
        by_name = 2 if ours and ours[:1] == theirs[:1] else 0.5 * bool({*ours} & {*theirs})
        return by_name + 2 * sum(answer in text for answer in answers) / (len(answers) or 1)

    @property
    def unmentioned_labels(self) -> list[str]:
        """List the labels that the prompt lacks, if those are at least half: it may be no classifier."""
        answers = self.dataset.answers if self.dataset else []
        labels = list(dict.fromkeys(answers)) if are_labels(answers) and self.prompt.text else []
        missing = [label for label in labels if label.casefold() not in self.prompt.text.casefold()]
        return labels if len(missing) >= len(labels) / 2 else []

    @property
    def query_variable(self) -> str | None:
        """Guess the template's name for the query, where that is not `query` or a column's."""
        known = set(map(plain_name, self.dataset.variables if self.dataset else ()))
        asked = plain_name((self.dataset and self.dataset.name_for("query")) or "query")
        if {"query", asked} & set(map(plain_name, self.prompt.variables)):
            return None
        unknown = [name for name in self.prompt.variables if plain_name(name) not in known]
        # A name such as `bank`, in the middle of a sentence, is no place for the user's words.
        stands_alone = rf"(?m)(^|[:>]) *\W?\{{+ *{''.join(unknown)} *\}}+\W? *(<|$)"
        is_a_setting = re.search("(?i)time|date|today|context|language|history", "".join(unknown))
        if len(unknown) == 1 and not is_a_setting and re.search(stands_alone, self.prompt.text):
            return unknown[0]
        return next(filter(_QUERY_WORDS.search, reversed(unknown)), None)


def clear_pairs(prompts: Sequence[FoundPrompt], datasets: Sequence[Dataset]) -> list[Pair]:
    """Find the pairs that leave no doubt that they belong together."""
    pairs = [pair for prompt in prompts if (pair := Pair(prompt, None)).brings_cases]
    for pair in sorted((Pair(p, d) for p in prompts for d in datasets), key=lambda pair: -pair.affinity):
        is_free = not any(pair.prompt is other.prompt or pair.dataset is other.dataset for other in pairs)
        if is_free and (len(prompts) == 1 or pair.affinity > 1):
            pairs.append(pair)
    return pairs


def suite_for(pair: Pair, model: dict[str, Any], folder: str, new_folder: str) -> dict[str, Any]:
    """`folder` is the config's; `new_folder` is for the cases of a prompt that has none yet."""
    prompt, dataset = pair
    address = relative_to(folder, prompt.address)
    both = prompt.user_address and [{"system": address}, {"user": relative_to(folder, prompt.user_address)}]
    suite = {
        "prompt": both or address,
        "template": prompt.syntax != "jinja" and prompt.syntax,
        "query_as": not pair.brings_cases and pair.query_variable,
        **({} if pair.brings_cases else cases_for(dataset, prompt.text, folder, new_folder)),
        "model": model,
    }
    return {key: value for key, value in suite.items() if value}


def cases_for(dataset: Dataset | None, prompt: str, folder: str, new_folder: str) -> dict[str, Any]:
    if dataset is None:
        return {"golden": new_folder}
    found = {"golden": relative_to(folder, dataset.address), **_reading(dataset, prompt)}
    return {key: value for key, value in found.items() if value}


def _reading(dataset: Dataset, prompt: str) -> dict[str, Any]:
    columns, answer = dataset.columns, dataset.name_for("expected")
    prose = list(filter(is_prose, dataset.answers))
    if answer and len(prose) > len(dataset.answers) / 2:
        columns = {ours: theirs for ours, theirs in columns.items() if theirs != answer} | {
            "same_meaning_as": answer
        }
        return {"columns": columns}
    if not (answer and are_labels(dataset.answers)):
        if columns.get("category") == answer:
            columns.pop("category", None)
        return {"columns": columns}
    if dataset.name_for("category") in (None, answer):
        columns |= {"expected": answer, "category": answer}
    # Where the prompt asks for JSON, a label is one field of the answer.
    keys = re.findall(r'"(\w+)"\s*:', prompt)
    field = next(
        (k for k in keys if plain_name(k) in (plain_name(answer), "intent", "category", "label")), None
    )
    if field and columns.get("expected"):
        columns["expected_intent"] = columns.pop("expected")
        return {"columns": columns, "intent_field": field != "intent" and field}
    return {"columns": columns}
