"""Assembles the suites, and the text of each file to be written."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import yaml

from promptreg_action.change.paths import relative_to
from promptreg_action.errors import Place, UserError
from promptreg_action.onboarding.promptfoo import own_providers
from promptreg_action.onboarding.promptfoo.cases import CaseMaker, Draft
from promptreg_action.onboarding.promptfoo.own_providers import Answerer
from promptreg_action.onboarding.promptfoo.prompts import ImportedPrompt, read_prompts
from promptreg_action.onboarding.promptfoo.providers import (
    ImportedProvider,
    model_of,
    provider_in,
    read_providers,
)
from promptreg_action.onboarding.promptfoo.source import (
    DOCUMENTS,
    Located,
    PromptfooConfig,
    field,
    place_of,
    slug,
    unused,
)
from promptreg_action.onboarding.promptfoo.tests import read_tests
from promptreg_action.suite.app_settings import PLACEHOLDER
from promptreg_action.suite.prompts.nunjucks import Nunjucks, nunjucks_part
from promptreg_action.suite.prompts.parts import Part
from promptreg_action.suite.provider_registry import HOSTED
from promptreg_action.values import listed

UNKNOWN = "FILL-IN"
USUAL_JUDGE = {"provider": "openai", "name": "gpt-4.1"}
WHICH_IS_BETTER = "Which answer serves the user better?"
_CONVERTED = ("prompts", "providers", "targets", "tests", "defaultTest")
_COSMETIC = ("description", "$schema", "tags", "metadata", "outputPath", "sharing", "writeLatestResults")
_JUDGED = ("judge", "grounded_in", "same_meaning_as")


class Suite(NamedTuple):
    """This is one imported suite, with its prompt, its settings and its cases."""

    name: str
    prompt: ImportedPrompt
    settings: dict[str, Any]  # all but `prompt` and `golden`
    cases: list[dict[str, Any]]

    @property
    def running_cases(self) -> int:
        return sum("checks" in case or "no_worse" in self.settings for case in self.cases)


class Conversion(NamedTuple):
    """A conversion holds the imported suites, and the files to be written."""

    suites: list[Suite]
    files: dict[str, str]
    assertions: tuple[int, int]  # converted, and in all
    categories_from: str | None


def convert(source: PromptfooConfig, config_path: str, server_command: str | None) -> Conversion:
    """`server_command` starts the repository's own server, if one was found."""
    start = Place(source.path, 1)
    if not source.path.lower().endswith(DOCUMENTS):
        raise UserError(
            "only a YAML or JSON config can be imported", "Save its value as JSON.", Place(source.path)
        )
    config = source.document(source.path)
    if not (isinstance(config, Located) and config.keys() & {"providers", "targets", "tests"}):
        raise UserError(
            "this is no promptfoo config: it has no `providers`", "Name the config itself.", start
        )
    for key in [key for key in config if key not in (*_CONVERTED, *_COSMETIC, *source.referenced)]:
        why = "export its variables where promptreg runs" if key == "env" else "it has no counterpart"
        source.omit(place_of(config, start, key), f"`{key}`", why)
    # The new files go in a folder that is named after the config.
    folder, home = posixpath.dirname(config_path), f"{posixpath.splitext(config_path)[0]}-suites"
    pairing = _Pairing(source, config, folder, home, server_command)
    suites, files, written, goldens = pairing.suites(), dict[str, str](), {}, list[list[dict[str, Any]]]()
    for suite in suites:
        if suite.cases not in goldens:
            goldens.append(suite.cases)
        number = goldens.index(suite.cases) + 1
        golden = f"{home}/golden{f'-{number}' * (number > 1)}.yaml"
        files[golden] = files.get(golden) or _as_yaml(suite.cases)
        address = relative_to(folder, suite.prompt.path) + suite.prompt.function
        own = {} if "app" in suite.settings else {"prompt": address, "template": "nunjucks"}
        files |= {suite.prompt.path: suite.prompt.text} if own and suite.prompt.is_new else {}
        written[suite.name] = {**own, "golden": relative_to(folder, golden), **suite.settings}
    files = dict(sorted((files | pairing.files | pairing.maker.code.files).items()))
    maker = pairing.maker
    return Conversion(
        suites, {config_path: _as_yaml({"suites": written}), **files}, maker.tally(), maker.categories_from
    )


class _Pairing:
    """This makes a suite of each prompt and provider."""

    def __init__(
        self, source: PromptfooConfig, config: Located, folder: str, home: str, start: str | None
    ) -> None:
        self._source, self._folder, self._home, self._start = source, folder, home, start
        self._place = place = Place(source.path, 1)
        self._prompts = list(_compiled(source, read_prompts(source, config, f"{home}/prompts"), folder))
        self._providers, self._env = list(read_providers(source, config)), field(config, "env", dict, place)
        known = [label for provider in self._providers for label in provider.labels]
        self.maker = CaseMaker(source, folder, home, read_tests(source, config, known))
        self.files: dict[str, str] = {}
        self._names, self._placed = set[str](), set[int]()

    def suites(self) -> list[Suite]:
        """If no prompt or no provider can be converted, the cases are still written, with a blank."""
        source, blank = (
            self._source,
            ImportedPrompt("main", posixpath.join(self._folder, UNKNOWN), self._place),
        )
        pairs = []
        for provider in self._providers:
            for prompt, part in self._prompts or [(blank, None)]:
                with source.part(provider.place, provider.title):
                    if prompt is blank or _is_chosen(prompt.labels, provider.written.get("prompts")):
                        pairs.append((prompt, part, provider, self._answerer(provider, prompt)))
        for prompt, _ in self._prompts if pairs else ():
            if not any(prompt is pair[0] for pair in pairs):
                source.omit(prompt.place, f"prompt {prompt.name}", "no converted provider takes it")
        nobody = (
            ImportedProvider("", self._place, {}),
            Answerer({"model": {"provider": "openai", "name": ""}}),
        )
        pairs = pairs or [(*each, *nobody) for each in self._prompts or [(blank, None)]]
        suites = [suite for pair in pairs if (suite := self._suite(*pair))]
        for draft in (draft for draft in self.maker.drafts if id(draft) not in self._placed):
            source.omit(draft.test.place, "test", "its `prompts` or `providers` name none that is converted")
        for idle in (suite for suite in suites if not suite.running_cases):
            source.omit(idle.prompt.place, f"suite {idle.name}", "none of its cases has a check")
        return [suite for suite in suites if suite.running_cases] or suites[:1]

    def _answerer(self, provider: ImportedProvider, prompt: ImportedPrompt) -> Answerer:
        if own_providers.is_server(provider):
            answerer = own_providers.as_application(self._source, provider, prompt, self._start)
        elif own_providers.is_code(provider):
            answerer = own_providers.adapted(self._source, provider, self._folder, self._home)
        else:
            answerer = Answerer({"model": model_of(self._source, provider, dict(prompt.config), self._env)})
        own = [
            self.maker.code.transform(t, provider.place) for t in listed(provider.written.get("transform"))
        ]
        return answerer._replace(transforms=(*answerer.transforms, *own))

    def _suite(
        self, prompt: ImportedPrompt, part: Part | None, provider: ImportedProvider, answerer: Answerer
    ) -> Suite | None:
        settings = dict(answerer.settings)
        drafts = [
            draft
            for draft in self.maker.drafts
            if not prompt.labels or _is_chosen(prompt.labels, draft.test.setting("prompts"))
            if not provider.id or _is_chosen(provider.labels, draft.test.setting("providers"))
        ]
        self._placed.update(map(id, drafts))
        cases = [self.maker.case(draft, part, answerer) for draft in drafts]
        if any("query" in case for case in cases):  # in one file, all cases have a query or none has
            cases = [{"query": case.get("vars", {}).pop("query", ""), **case} for case in cases]
        label = slug(provider.labels[0] or settings.get("model", {}).get("name") or provider.title)
        name = f"{prompt.name}-{label}" if self._providers[1:] and provider.id else prompt.name
        if cases and not any(draft.test.assertions for draft in drafts):
            cases = [case for case in cases if "not_converted" not in case]
            settings["no_worse"] = WHICH_IS_BETTER
            self._source.differs(
                "No test has an assertion, so a judge compares each new answer with the old (`no_worse`)."
            )
        if not cases:
            self._source.omit(prompt.place, f"suite {name}", "it has no test that can be run")
            return None
        if "no_worse" in settings or any(
            next(iter(c)) in _JUDGED for case in cases for c in case.get("checks", ())
        ):
            settings["judge"] = self._judge(drafts, settings.get("model", {}))
        if app := settings.get("app"):  # promptfoo leaves a variable empty where a test lacks it
            names = dict.fromkeys(PLACEHOLDER.findall(json.dumps(app)))
            lacking = {name: "" for name in names if any(name not in draft.vars for draft in drafts)}
            settings |= {"vars": lacking} if lacking else {}
        self.files |= answerer.files
        return Suite(unused(name, self._names), prompt, settings, cases)

    def _judge(self, drafts: Sequence[Draft], model: dict[str, Any]) -> dict[str, Any]:
        graders = [grader for draft in drafts for grader in draft.graders]
        if len({str(written) for written, _ in graders}) > 1:
            self._source.differs(
                "The tests name several graders. A suite has one judge, so the first grades all."
            )
        for written, place in graders[:1]:
            with self._source.part(place, "the grader"):
                text = written.get("text", written) if isinstance(written, dict) else written
                return model_of(self._source, provider_in(self._source, text, place)[0], {}, self._env)
        is_hosted = model.get("provider") in HOSTED and model["name"]
        judge = {key: value for key, value in model.items() if key != "params"} if is_hosted else USUAL_JUDGE
        whose = "the suite's own model" if is_hosted else f"OpenAI's {judge['name']}"
        self._source.differs(f"The judge is {whose}. To use another, edit `judge`.")
        return judge


def _compiled(
    source: PromptfooConfig, prompts: list[ImportedPrompt], folder: str
) -> Iterator[tuple[ImportedPrompt, Part | None]]:
    """A function has no part, since the import runs no code."""
    for prompt in prompts:
        engine = Nunjucks(source.files, [posixpath.dirname(prompt.path), folder, ""])
        try:
            part = None if prompt.function else nunjucks_part(engine.compile_text, prompt.text, prompt.path)
        except UserError as error:
            place = prompt.place if prompt.is_new else error.place or prompt.place
            source.omit(place, f"prompt {prompt.name}", error.problem)
        else:
            yield prompt, part


def _is_chosen(labels: Sequence[str], choices: Any) -> bool:
    return choices is None or any(
        label == choice or label.startswith(f"{choice}:") or fnmatchcase(label, str(choice))
        for choice in listed(choices)
        for label in filter(None, labels)
    )


class _Dumper(yaml.SafeDumper):
    def text(self, value: str) -> yaml.ScalarNode:
        style = '"' if not value.replace("\n", "").isprintable() else "|" if "\n" in value else None
        return self.represent_scalar("tag:yaml.org,2002:str", value, style)


_Dumper.add_representer(str, _Dumper.text)
# Our loader takes 1e3 for a number, so as text it needs quotes.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+.\deE]+$"), list("-.0123456789"))


def _as_yaml(value: Any) -> str:
    built_in = json.loads(json.dumps(value))
    return yaml.dump(built_in, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
