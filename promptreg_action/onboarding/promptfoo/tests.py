"""Gathers a config's tests from wherever they are kept, each with `defaultTest` applied."""

import itertools
import math
import posixpath
from collections.abc import Iterator
from typing import Any, NamedTuple

from promptreg_action.errors import Place, UserError
from promptreg_action.onboarding.promptfoo.source import (
    CODE,
    DOCUMENTS,
    Located,
    NotConverted,
    PromptfooConfig,
    field,
    place_of,
)
from promptreg_action.onboarding.promptfoo.tables import table_tests
from promptreg_action.suite.documents import parse_json_lines
from promptreg_action.suite.prompts.nunjucks import FILE
from promptreg_action.values import listed

MOST_COMBINATIONS = 10_000


class Test(NamedTuple):
    """This is one of promptfoo's tests, with `defaultTest` applied."""

    place: Place
    vars: dict[str, Any]
    assertions: list[tuple[Any, Place]]
    metadata: dict[str, Any]
    settings: dict[str, tuple[Any, Place]]  # its options, and its other keys
    grader: Any = None

    def setting(self, name: str) -> Any:
        return self.settings[name][0] if name in self.settings else None


def read_tests(source: PromptfooConfig, config: Located, providers: list[str]) -> list[Test]:
    """`providers` holds the ids and labels of the config's own."""
    place, written = place_of(config, Place(source.path), "defaultTest"), config.get("defaultTest")
    if isinstance(written, str):
        written = source.document(source.paths(written, place)[0])
    default, tests = _test(source, written or {}, place), []
    place = place_of(config, place, "tests")
    # With no tests, promptfoo runs the default one.
    for entry in listed(config.get("tests")) or [{}] * (
        "scenarios" not in config and bool(default.assertions)
    ):
        with source.part(place, "tests"):
            for each in _written_tests(source, entry, place):
                with source.part(place_of(each, place), "test"):
                    tests.append(_with_default(_test(source, each, place), default))
    for test in tests:  # naming one of the config's providers only chooses it
        if test.setting("provider") in providers:
            test.settings["providers"] = test.settings.pop("provider")
    return tests


def _written_tests(source: PromptfooConfig, entry: Any, place: Place) -> Iterator[Any]:
    name = entry.get("path") if isinstance(entry, dict) else entry
    if not isinstance(name, str):
        yield entry
    elif "://" in name.removeprefix(FILE):
        source.omit(place, f"tests from {name.partition(':')[0]}", "save them in the repository first")
    elif CODE.search(name) or ".xls" in name:
        source.omit(place, f"tests {name}", "save them as YAML, JSON, JSON Lines or CSV first")
    else:
        for path in source.paths(name, place):
            yield from _file_tests(source, path, place)


def _file_tests(source: PromptfooConfig, path: str, place: Place) -> list[Any]:
    text, name = source.files.text(path, place), path.lower()
    if name.endswith(".csv"):
        tests = list(table_tests(text, path))
    elif name.endswith(".jsonl"):
        tests = [source.resolved(test, path) for _, test in parse_json_lines(text, path)]
    elif name.endswith(DOCUMENTS):
        tests = listed(source.document(path))
    else:
        raise UserError(f"'{path}' is no kind of tests file", "Use .yaml, .json, .jsonl or .csv.", place)
    if not (tests and all(isinstance(test, dict) for test in tests)):
        raise UserError("the file is not a list of tests", "Give each `vars` and `assert`.", Place(path, 1))
    return tests


def _test(source: PromptfooConfig, written: Any, near: Place) -> Test:
    place = place_of(written, near)
    if not isinstance(written, dict):
        raise UserError("a test must hold `key: value` pairs", "Give it `vars` and `assert`.", place)
    variables = {}
    for entry in listed(written.get("vars")):
        paths = source.paths(entry, place, posixpath.dirname(place.path)) if isinstance(entry, str) else []
        for each in [source.document(path) for path in paths] or [entry]:
            variables.update(field({"vars": each}, "vars", dict, place))
    options = field(written, "options", dict, place)
    # Among the options, `provider` is the grader.
    owners = ((written, ("vars", "assert", "metadata", "options")), (options, ("provider",)))
    settings = {
        key: (value, place_of(owner, place, key))
        for owner, others in owners
        for key, value in owner.items()
        if key not in others and value not in (None, "")
    }
    assertions = [(each, place_of(each, place)) for each in field(written, "assert", list, place)]
    return Test(
        place,
        variables,
        assertions,
        field(written, "metadata", dict, place),
        settings,
        options.get("provider"),
    )


def _with_default(test: Test, default: Test) -> Test:
    inherited = [] if test.setting("disableDefaultAsserts") else default.assertions
    shared = {key: value for key, value in default.settings.items() if key != "description"}
    return Test(
        test.place,
        default.vars | test.vars,
        inherited + test.assertions,
        default.metadata | test.metadata,
        shared | test.settings,
        test.grader or default.grader,
    )


def combinations(source: PromptfooConfig, test: Test) -> list[dict[str, Any]]:
    """A list of texts, or a glob, stands for one test with each."""

    def choices(value: Any) -> list[Any]:
        if isinstance(value, str) and value.startswith(FILE):
            if CODE.search(value) and not value.endswith(".rb"):
                raise NotConverted("a variable comes from code")
            return [f"{FILE}{path}" for path in source.paths(value, test.place)]
        is_choice = isinstance(value, list) and value and isinstance(value[0], str)
        if is_choice and not test.setting("disableVarExpansion"):
            return [one for item in value for one in (choices(item) if isinstance(item, str) else [item])]
        return [value]

    values = list(map(choices, test.vars.values()))
    if math.prod(map(len, values)) > MOST_COMBINATIONS:
        problem = f"the test's lists of values make more than {MOST_COMBINATIONS:,} combinations"
        raise UserError(problem, "Split it into several tests.", test.place)
    return [dict(zip(test.vars, each, strict=True)) for each in itertools.product(*values)]
