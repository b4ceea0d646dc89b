"""Puts together the first config. Nothing is written here."""

import json
import posixpath
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from promptreg_action.change.paths import relative_to
from promptreg_action.onboarding.init.applications import find_applications
from promptreg_action.onboarding.init.datasets import Dataset, dataset_at, find_datasets
from promptreg_action.onboarding.init.models import guess_model, needs_an_address
from promptreg_action.onboarding.init.prompts import find_prompts
from promptreg_action.onboarding.init.servers import UNKNOWN, FoundApp
from promptreg_action.onboarding.init.subjects import TO_WATCH, Choices, not_chosen, subjects
from promptreg_action.onboarding.init.suites import Pair, cases_for, suite_for
from promptreg_action.phrase import Phrase, listed
from promptreg_action.suite.files import Files

WHICH_IS_BETTER = "Which answer serves the user better?"
_FOOTER = """\
    # Every category is critical, and may lose a tenth of its cases. To change that:
    # critical: [one_category, another]
    # threshold: 0.10
"""
_TOOLS_RUN = "The application's tools run for real, many times over. Give them `stubs`, or use test systems."
_NOT_SEEN = (
    "This tests the prompt alone. It will not see a change to your tools, your retrieval, "
    "the model's settings in your code, or the code around the prompt."
)
_MAY_BE_PROSE = (
    "The cases expect a label as the answer ({}), but the prompt does not seem to list them. "
    "If it answers in prose, delete `expected` from `columns` in {}, "
    "and add a `judge` (with the keys of `model`) and `no_worse: {}`"
)


@dataclass
class FirstConfig:
    """This holds the suites that `init` will write, what it found, and the steps that are left."""

    path: str
    suites: dict[str, dict[str, Any]] = field(default_factory=dict)
    findings: list[Phrase] = field(default_factory=list)
    steps: list[Phrase] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)  # that the prompt needs, and no case gives
    judge: dict[str, Any] = field(default_factory=dict)  # for a suite that turns out to need one

    @property
    def text(self) -> str:
        unshared = json.loads(json.dumps({"suites": self.suites}))  # or YAML would write anchors
        text = yaml.safe_dump(unshared, sort_keys=False, allow_unicode=True, width=1000)
        text = re.sub(r"(?m)^    columns:$", r"\g<0> # which of your columns serves as what", text)
        return text + f"    # {_TOOLS_RUN}\n" * any("app" in each for each in self.suites.values()) + _FOOTER

    def compare_answers(self) -> None:
        for suite in self.suites.values():
            suite |= {"judge": self.judge, "no_worse": WHICH_IS_BETTER}
        self.note_the_judge("The answers are prose, so a judge ({}) compares each new one with the old.")

    def note_the_judge(self, template: str) -> None:
        self.findings.append(Phrase(template, self.judge["name"]))
        step = "To use another judge, edit `judge` in {}. `promptreg calibrate` measures how good it is."
        self.steps.append(Phrase(step, self.path))


def first_config(files: Files, path: str, choices: Choices) -> FirstConfig:
    made, folder = FirstConfig(path), posixpath.dirname(path)
    prompts, apps = find_prompts(files), find_applications(files, folder)
    datasets, errors = ([], []) if choices.golden or choices.queries else find_datasets(files)
    datasets = [dataset_at(files, choices.golden)] if choices.golden else datasets
    chosen = subjects(files, prompts, apps, datasets, choices)
    used: list[object]
    if isinstance(chosen, FoundApp):
        used = [chosen, *prompts, *datasets[:1]]
        _add_application(made, files, chosen, next(iter(datasets), None), choices)
    else:
        used = [*(each for pair in chosen for each in pair), *(prompts if choices.prompt else [])]
        for number, pair in enumerate(chosen, 1):
            _add_prompt(
                made, files, f"{pair.name}-{number}" if pair.name in made.suites else pair.name, pair, choices
            )
        made.findings += [Phrase(_NOT_SEEN), *not_chosen(apps)]
    made.findings.append(Phrase(TO_WATCH, f"rm {path} && "))
    for kind, found in (("prompts", prompts), ("cases", datasets)):
        if others := [each.address for each in found if each not in used]:
            made.findings.append(Phrase(f"Other likely {kind}, not used: {{}}.", listed(others)))
    made.findings += [Phrase("Not used: {}. {}", str(error), error.remedy) for error in errors[:3]]
    made.judge |= {"name": choices.judge} if choices.judge else {}
    for suite in made.suites.values():
        is_prose = "same_meaning_as" in suite.get("columns", ())
        # An application's judge also writes the cases for `suggest`.
        if is_prose or choices.judge or ("app" in suite and not datasets and made.judge["name"]):
            suite["judge"] = made.judge
        if is_prose:
            made.note_the_judge("The expected answers are prose, so a judge ({}) compares their meaning.")
    return made


def _add_prompt(made: FirstConfig, files: Files, name: str, pair: Pair, choices: Choices) -> None:
    folder, model = posixpath.dirname(made.path), _model(files, pair.prompt.path, choices.model)
    made.judge = dict(model)
    if pair.prompt.has_own_format and "name" not in choices.model:  # which names its own model
        del model["name"]
    made.suites[name] = suite_for(pair, model, folder, f"golden/{name}")
    if needs_an_address(model) or "YOUR-" in model.get("base_url", ""):
        template = "{} is not OpenAI's or Anthropic's: set the model's `base_url` and `api_key_env` in {}."
        made.steps.append(Phrase(template, model.get("name") or "The model", made.path))
    if labels := pair.unmentioned_labels:
        made.steps.append(Phrase(_MAY_BE_PROSE, listed(labels), made.path, WHICH_IS_BETTER))
    if not (pair.dataset or pair.brings_cases):
        made.variables = [v for v in pair.prompt.variables if v not in ("query", pair.query_variable)]
    if made.variables:
        made.steps.append(
            Phrase("Give a value to {}, under `vars` in the suite or in each case.", listed(made.variables))
        )
    prompt = listed(list(filter(None, (pair.prompt.address, pair.prompt.user_address))))
    cases = Phrase(", with its own testData" * pair.brings_cases) if not pair.dataset else _with(pair.dataset)
    made.findings.append(Phrase("Suite {}: the prompt {}{}.", name, prompt, cases))


def _add_application(
    made: FirstConfig, files: Files, app: FoundApp, dataset: Dataset | None, choices: Choices
) -> None:
    folder, settings = posixpath.dirname(made.path), dict(app.settings)
    made.judge = _model(files, app.address.partition(":")[0], choices.model)
    if "call" in settings:
        settings["call"] = relative_to(folder, app.address)
    if url := choices.model.get("base_url"):
        settings["upstream"] = {"anthropic": url} if made.judge["provider"] == "anthropic" else url
    made.suites["app"] = {"app": settings, **cases_for(dataset, "", folder, "golden/app")}
    made.findings.append(
        Phrase("Suite app: the application at {}{}.", app.address, _with(dataset) if dataset else "")
    )
    where = ".venv or the active environment" if ".py:" in app.address else "node_modules"
    made.steps += [Phrase("It may not run as it is: {}.", obstacle) for obstacle in app.obstacles]
    made.steps += [Phrase("Replace {} in {}.", UNKNOWN, made.path)] * (UNKNOWN in str(settings))
    made.steps.append(Phrase(f"Its dependencies must be installed, in {where}. {_TOOLS_RUN}"))


def _with(dataset: Dataset) -> Phrase:
    return Phrase(", with the cases in {}", dataset.address)


def _model(files: Files, near: str, told: dict[str, str]) -> dict[str, Any]:
    guessed = guess_model(files, near)
    if told.get("name", guessed["name"]) != guessed["name"] and not needs_an_address(told):
        is_claude = told["name"].startswith("claude") and "base_url" not in told
        guessed = {"provider": "anthropic" if is_claude else "openai"}
    if told.get("provider", guessed["provider"]) != guessed["provider"]:
        guessed = {"provider": "", "name": ""}
    if "base_url" in told:  # another server must not get the key of the vendor that was guessed
        guessed.pop("api_key_env", None)
    return {**guessed, **told}
