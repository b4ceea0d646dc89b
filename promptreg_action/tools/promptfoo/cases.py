"""Turns a test into golden cases."""

import mimetypes
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from promptreg_action.change.paths import relative_to
from promptreg_action.checks.cases import Case
from promptreg_action.errors import Place, UserError, at
from promptreg_action.suite.checks import CheckReader
from promptreg_action.suite.documents import as_text, plain
from promptreg_action.suite.prompts.nunjucks import FILE, Nunjucks
from promptreg_action.suite.prompts.parts import Part, Values
from promptreg_action.tools.promptfoo.assertions import Check, check_for, has_format
from promptreg_action.tools.promptfoo.providers import API_KEY
from promptreg_action.tools.promptfoo.source import (
    NotConverted,
    PromptfooConfig,
    field,
    place_of,
    slug,
    unused,
)
from promptreg_action.tools.promptfoo.tests import Test, combinations

_HARMLESS = (
    *("description", "prompts", "providers", "disableVarExpansion", "disableDefaultAsserts", "runSerially"),
    *("rubricPrompt", "factuality", "storeOutputAs"),
)
# With one of these, no assertion of the test would mean what it does in promptfoo.
_DECISIVE = {
    "threshold": "it lets a test pass on part of its assertions",
    "assertScoringFunction": "code decides whether the test passes",
    "provider": "the test asks a model of its own",
    "providerOutput": "the test asks no model",
    "transformVars": "code changes the variables",
    **dict.fromkeys(("transform", "postprocess"), "code changes the answer first"),
    **dict.fromkeys(("prefix", "suffix"), "it changes the prompt for one test"),
}


class Draft(NamedTuple):
    """A case, before it is tried with a prompt."""

    test: Test
    labels: dict[str, Any]
    vars: dict[str, Any]
    checks: list[Check]
    lost: list[str]


@contextmanager
def _as_omission() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise NotConverted(error.problem) from error


class CaseMaker:
    def __init__(self, source: PromptfooConfig, folder: str, tests: list[Test]) -> None:
        """`folder` is that of the config to be written."""
        self._source, self._folder = source, folder
        self._engine = Nunjucks(source.files, [folder, ""])
        self._reader = CheckReader(source.files, folder)
        self._ids: set[str] = set()
        self._supplied = {"env", "_conversation", *(str(test.setting("storeOutputAs")) for test in tests)}
        self.drafts = [draft for test in tests for draft in self._drafts(test)]

    def _drafts(self, test: Test) -> Iterator[Draft]:
        obstacles = []
        for key, (value, place) in test.settings.items():
            if key in _DECISIVE and (key, value) != ("threshold", 1):
                self._source.omit(place, f"`{key}`, and so every assertion that it governs", _DECISIVE[key])
                obstacles.append(key)
            elif key not in (*_HARMLESS, *_DECISIVE):
                self._source.omit(place, f"`{key}`", "it has no counterpart")
        try:
            choices = [self._variables(each) for each in combinations(self._source, test)]
        except NotConverted as why:
            self._source.omit(test.place, "test", why)
            choices, obstacles = [plain(test.vars)], [*obstacles, "vars"]
        for variables in choices:
            draft = Draft(test, self._labels(test), variables, [], list(obstacles))
            for assertion, place in test.assertions:
                self._add(draft, assertion, place)
            if not test.assertions:
                self._source.omit(test.place, "test", "it has no assertion, so it could never fail")
                draft.lost.append("a test with no assertion")
            yield draft._replace(checks=[]) if obstacles else draft

    def _labels(self, test: Test) -> dict[str, Any]:
        description = as_text(test.setting("description")) or ""
        file = "tests" if test.place.path == self._source.path else posixpath.basename(test.place.path)
        category = slug(as_text(test.metadata.get("category")) or "") or slug(file.split(".")[0]) or "tests"
        labels = {
            "id": slug(description) and unused(slug(description), self._ids),
            "description": description,
            "category": category.replace("_", "-"),
            "metadata": test.metadata,
            "imported_from": str(test.place),
        }
        return {key: value for key, value in labels.items() if value}

    def _variables(self, variables: dict[str, Any]) -> dict[str, Any]:
        """A file stays a reference, so that its edits are judged."""
        for name, value in variables.items():
            if isinstance(value, str) and value.startswith("package:"):
                raise NotConverted("a variable comes from code")
            if isinstance(value, str) and value.startswith(FILE):
                kind = mimetypes.guess_type(value.removeprefix(FILE))[0] or ""
                if kind.startswith(("image/", "audio/", "video/", "application/pdf")):
                    raise NotConverted(f"the variable '{name}' is not a text file")
                variables[name] = FILE + relative_to(self._folder, value.removeprefix(FILE))
        return dict(plain(variables))

    def _add(self, draft: Draft, assertion: Any, place: Place) -> None:
        kind = assertion.get("type") if isinstance(assertion, dict) else None
        if not isinstance(kind, str):
            remedy = "Write it as {type: contains, value: TEXT}, or correct its `$ref`."
            raise UserError("an assertion has no `type`", remedy, place)
        try:
            if assertion.get("weight") == 0:
                raise NotConverted("its weight is 0, so it never fails a test")
            if kind != "assert-set":
                draft.checks.append(self._check(draft, assertion, place))
                return
            if assertion.get("threshold") not in (None, 1):
                raise NotConverted("its `threshold` lets it pass on part of its assertions")
            for member in field(assertion, "assert", list, place):
                self._add(draft, member, place_of(member, place))
        except NotConverted as why:
            self._source.omit(place, kind, why)
            draft.lost.append(kind)

    def _check(self, draft: Draft, assertion: dict[str, Any], place: Place) -> Check:
        def value_of(value: Any) -> Any:
            if isinstance(value, list):
                return [value_of(item) if isinstance(item, str) else item for item in value]
            if not isinstance(value, str):
                return value
            if value.startswith("package:"):
                raise NotConverted("its value comes from code")
            if value.startswith(FILE):
                value = self._source.content(value, place)
                # From a YAML or JSON file of tests, promptfoo takes it untrimmed and as a template.
                if place.path == self._source.path or place.path.endswith(".csv"):
                    return value.strip() if isinstance(value, str) else value
            if not (isinstance(value, str) and "{" in value):
                return value
            values = self._values(draft)
            with _as_omission():
                text = self._engine.compile_text(value, place)(values)
            self._refuse_supplied(values)
            return text

        check: Check = plain(check_for(assertion, value_of))
        with _as_omission():
            self._reader.entries(check, at(place, "it"))
        if has_format([check.get("json_schema"), check.get("contains_json")]):
            if "not" in check:
                raise NotConverted("its schema has a `format`, which is not enforced here")
            self._source.omit(place, f"`format` in the schema of {assertion['type']}", "use a `pattern`")
            draft.lost.append("a schema's format")
        return check

    @staticmethod
    def _values(draft: Draft) -> Values:
        name = draft.labels.get("id", draft.labels["imported_from"])
        return Values(Case(name, name, "", "", (), draft.test.place, draft.vars))

    def _refuse_supplied(self, values: Values) -> None:
        for name in values.unknown & self._supplied:
            raise NotConverted(f"it uses `{name}`, which only promptfoo supplies")

    def case(self, draft: Draft, prompt: Part) -> dict[str, Any]:
        checks, lost = draft.checks, draft.lost
        values = self._values(draft)
        try:
            with _as_omission():
                messages = prompt.render(values) if checks else []
            self._refuse_supplied(values)
        except NotConverted as why:
            self._source.omit(draft.test.place, "test", why)
            messages, checks, lost = [], [], [*lost, "vars"]
        variables, used = dict(draft.vars), values.used & draft.vars.keys()
        for name in filter(API_KEY.search, draft.vars.keys() - used):
            self._source.omit(draft.test.place, f"the variable '{name}'", "a key is never copied")
            del variables[name]
        inputs: dict[str, Any] = {"vars": variables}
        # promptreg would send a query that the prompt leaves unused after it, and promptfoo does not.
        ends_early = messages and messages[-1]["role"] != "user" and "query" in variables.keys() - used
        if not variables or (messages and not used) or ends_early:
            variables.pop("query", None)
            inputs = {"query": "", **inputs}
        rest = {"checks": checks, "not_converted": list(dict.fromkeys(lost))}
        return {key: value for key, value in (draft.labels | inputs | rest).items() if value not in ([], {})}
