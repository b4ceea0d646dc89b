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
from promptreg_action.suite.prompts.nunjucks import Nunjucks, promptfoo_part
from promptreg_action.suite.prompts.parts import Part
from promptreg_action.tools.promptfoo.cases import CaseMaker
from promptreg_action.tools.promptfoo.prompts import ImportedPrompt, read_prompts
from promptreg_action.tools.promptfoo.providers import model_of, read_providers
from promptreg_action.tools.promptfoo.source import (
    DOCUMENTS,
    Located,
    PromptfooConfig,
    field,
    place_of,
    slug,
    unused,
)
from promptreg_action.tools.promptfoo.tests import read_tests
from promptreg_action.values import listed

_CONVERTED = ("prompts", "providers", "targets", "tests", "defaultTest")
_COSMETIC = ("description", "$schema", "tags", "metadata", "outputPath", "sharing", "writeLatestResults")


class Suite(NamedTuple):
    name: str
    prompt: ImportedPrompt
    model: dict[str, Any]
    cases: list[dict[str, Any]]


class Conversion(NamedTuple):
    suites: list[Suite]
    files: dict[str, str]


def convert(source: PromptfooConfig, config_path: str) -> Conversion:
    start = Place(source.path, 1)
    if not source.path.lower().endswith(DOCUMENTS):
        raise UserError(
            "only a YAML or JSON config can be imported", "Save its value as JSON.", Place(source.path)
        )
    config = source.document(source.path)
    if not (isinstance(config, Located) and config.keys() & {"providers", "targets"}):
        raise UserError(
            "this is no promptfoo config: it has no `providers`", "Name the config itself.", start
        )
    for key in [key for key in config if key not in (*_CONVERTED, *_COSMETIC, *source.referenced)]:
        why = "export its variables where promptreg runs" if key == "env" else "it has no counterpart"
        source.omit(place_of(config, start, key), f"`{key}`", why)
    # The new files go in a folder that is named after the config.
    folder, home = posixpath.dirname(config_path), f"{posixpath.splitext(config_path)[0]}-suites"
    suites = list(_suites(source, config, folder, home))
    files, written, goldens = dict[str, str](), {}, list[list[dict[str, Any]]]()
    for suite in suites:
        if suite.cases not in goldens:
            goldens.append(suite.cases)
        number = goldens.index(suite.cases) + 1
        golden = f"{home}/golden{f'-{number}' * (number > 1)}.yaml"
        files[golden] = files.get(golden) or _as_yaml(suite.cases)
        if suite.prompt.is_new:
            files[suite.prompt.path] = suite.prompt.text
        written[suite.name] = {
            "prompt": relative_to(folder, suite.prompt.path),
            "template": "nunjucks",
            "golden": relative_to(folder, golden),
            "model": suite.model,
        }
    return Conversion(suites, {config_path: _as_yaml({"suites": written}), **dict(sorted(files.items()))})


def _suites(source: PromptfooConfig, config: Located, folder: str, home: str) -> Iterator[Suite]:
    start = Place(source.path, 1)
    prompts = list(_compiled(source, read_prompts(source, config, f"{home}/prompts"), folder))
    providers, env = list(read_providers(source, config)), field(config, "env", dict, start)
    maker = CaseMaker(source, folder, read_tests(source, config))
    names, placed, paired = set[str](), set[int](), set[str]()
    for provider in providers:
        with source.part(provider.place, provider.title):
            model_of(source, provider, {}, env)  # to list its problems even if no prompt is left
            for prompt, part in prompts:
                if not _is_chosen(prompt.labels, provider.written.get("prompts")):
                    continue
                model = model_of(source, provider, prompt.config, env)
                drafts = [
                    draft
                    for draft in maker.drafts
                    if _is_chosen(prompt.labels, draft.test.setting("prompts"))
                    and _is_chosen(provider.labels, draft.test.setting("providers"))
                ]
                placed.update(map(id, drafts))
                paired.add(prompt.name)
                cases = [maker.case(draft, part) for draft in drafts]
                label = slug(provider.labels[0] or model["name"])
                name = f"{prompt.name}-{label}" if providers[1:] else prompt.name
                if any("checks" in case for case in cases):
                    yield Suite(unused(name, names), prompt, model, cases)
                else:
                    source.omit(prompt.place, f"suite {name}", "none of its cases has a check")
    # With no pair at all, the cause is listed already.
    for prompt, _ in prompts if paired else ():
        if prompt.name not in paired:
            source.omit(prompt.place, f"prompt {prompt.name}", "no converted provider takes it")
    for draft in maker.drafts if paired else ():
        if id(draft) not in placed:
            source.omit(draft.test.place, "test", "its `prompts` or `providers` name none that is converted")


def _compiled(
    source: PromptfooConfig, prompts: list[ImportedPrompt], folder: str
) -> Iterator[tuple[ImportedPrompt, Part]]:
    for prompt in prompts:
        engine = Nunjucks(source.files, [posixpath.dirname(prompt.path), folder, ""])
        try:
            part = promptfoo_part(engine.compile_text, prompt.text, prompt.path)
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
