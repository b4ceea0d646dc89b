"""Puts together the first config and its starter cases. Nothing is written here."""

import posixpath
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, listed
from promptreg_action.suite.files import Files
from promptreg_action.tools.init import drafts
from promptreg_action.tools.init.datasets import dataset_at, find_datasets
from promptreg_action.tools.init.models import guess_model
from promptreg_action.tools.init.prompts import find_prompts, prompt_at
from promptreg_action.tools.init.suites import Pair, pairs_of, suite_for

_FOOTER = """\
    # Every category is critical, and may lose a tenth of its cases. To change that:
    # critical: [one_category, another]
    # threshold: 0.10
    # To test a whole application, put `app: {run: COMMAND}` in place of `prompt` and `model`.
    # ITS TOOLS THEN RUN FOR REAL, many times over: point them at test systems with `app.env`.
"""


class Choices(NamedTuple):
    """What the user said; the rest is guessed."""

    prompt: str | None
    golden: str | None
    model: dict[str, str]
    has_queries: bool


@dataclass
class FirstConfig:
    suites: dict[str, dict[str, Any]] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    findings: list[Phrase] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)  # that the starter cases must fill in


def first_config(files: Files, path: str, choices: Choices) -> FirstConfig:
    prompts = [prompt_at(files, choices.prompt)] if choices.prompt else find_prompts(files)
    if not prompts:
        raise UserError(
            "found no prompt in the files that git sees",
            "Name it: --prompt FILE, FILE.yaml:KEY or FILE.py:NAME. For other code, see docs/prompts.md.",
        )
    is_told = choices.golden or choices.has_queries
    datasets, errors = ([], []) if is_told else find_datasets(files)
    if choices.golden:
        datasets = [dataset_at(files, choices.golden)]
    pairs = pairs_of(prompts, datasets)
    if is_told:
        pairs = [next(pair for pair in pairs if pair.dataset or not choices.golden)]
    made, folder = FirstConfig(), posixpath.dirname(path)
    for number, pair in enumerate(pairs, 1):
        name = f"{pair.name}-{number}" if pair.name in made.suites else pair.name
        starter = posixpath.join(folder, "golden", name)
        made.suites[name] = suite_for(pair, _model(files, pair, choices.model), folder, starter)
        if not (pair.dataset or pair.brings_cases):
            made.variables = [v for v in pair.prompt.variables if v not in ("query", pair.query_variable)]
            cases = drafts.unreviewed(drafts.STARTER_QUERIES, made.variables)
            made.files |= {} if choices.has_queries else {f"{starter}/starter.yaml": drafts.as_yaml(cases)}
        made.findings.append(_finding(name, pair))
    used = [each for pair in pairs for each in pair]
    for kind, found in (("prompts", prompts), ("cases", datasets)):
        if others := [each.address for each in found if each not in used]:
            made.findings.append(Phrase(f"Other likely {kind}, not used: {{}}.", listed(others)))
    made.findings += [Phrase("Not used: {}. {}", str(error), error.remedy) for error in errors[:3]]
    text = yaml.safe_dump({"suites": made.suites}, sort_keys=False, allow_unicode=True, width=1000)
    made.files = {path: text + _FOOTER, **made.files}
    return made


def _model(files: Files, pair: Pair, told: dict[str, str]) -> dict[str, Any]:
    guessed = guess_model(files, pair.prompt.path)
    if told.get("name", "").startswith("claude") and "base_url" not in told:
        guessed = {"provider": "anthropic"}
    if told.get("provider", guessed["provider"]) != guessed["provider"]:
        guessed = {"provider": "", "name": ""}
    if pair.prompt.has_own_format:  # which names its own model
        guessed.pop("name", None)
    return {**guessed, **told}


def _finding(name: str, pair: Pair) -> Phrase:
    prompt = listed(list(filter(None, (pair.prompt.address, pair.prompt.user_address))))
    if pair.dataset:
        return Phrase("Suite {}: the prompt {}, with the cases in {}.", name, prompt, pair.dataset.address)
    return Phrase(
        f"Suite {{}}: the prompt {{}}{', with its own testData' * pair.brings_cases}.", name, prompt
    )
