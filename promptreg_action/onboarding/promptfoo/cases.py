"""Turns a test into golden cases."""

import mimetypes
import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from promptreg_action.change.paths import relative_to
from promptreg_action.checks.base import is_number
from promptreg_action.checks.cases import Case
from promptreg_action.errors import Place, UserError, at
from promptreg_action.onboarding.promptfoo.assertions import Check, check_for, has_format
from promptreg_action.onboarding.promptfoo.categories import categories_of
from promptreg_action.onboarding.promptfoo.code_checks import CodeConverter, plain_check, with_transforms
from promptreg_action.onboarding.promptfoo.judged_checks import JUDGED, judged_checks
from promptreg_action.onboarding.promptfoo.own_providers import Answerer
from promptreg_action.onboarding.promptfoo.providers import API_KEY
from promptreg_action.onboarding.promptfoo.source import (
    NotConverted,
    PromptfooConfig,
    place_of,
    slug,
    unused,
)
from promptreg_action.onboarding.promptfoo.tests import Test, combinations
from promptreg_action.suite.checks import CheckReader
from promptreg_action.suite.documents import as_text, plain
from promptreg_action.suite.prompts.nunjucks import FILE, Nunjucks
from promptreg_action.suite.prompts.parts import Part, Values
from promptreg_action.values import listed

_HARMLESS = (
    *("description", "prompts", "providers", "disableVarExpansion", "disableDefaultAsserts", "runSerially"),
    *("rubricPrompt", "factuality", "storeOutputAs", "transform", "postprocess"),
)
# With one of these, no assertion of the test would mean what it does in promptfoo.
_DECISIVE = {
    "threshold": "it lets a test pass on part of its assertions",
    "assertScoringFunction": "code decides whether the test passes",
    "provider": "the test has a model of its own",
    "providerOutput": "the test calls no model",
    "transformVars": "code changes the variables",
    **dict.fromkeys(("prefix", "suffix"), "it changes the prompt for one test"),
}


class _Converted(NamedTuple):
    """This holds the checks that one assertion became."""

    checks: list[Check]
    transforms: list[str]
    is_judged: bool = False


class Draft(NamedTuple):
    """A draft is a case before it is tried with a prompt."""

    test: Test
    labels: dict[str, Any]
    vars: dict[str, Any]
    converted: list[_Converted]
    lost: list[str]
    graders: list[tuple[Any, Place]]


@contextmanager
def _as_omission() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise NotConverted(error.problem) from error


class CaseMaker:
    """This converts a config's tests into cases, and counts the assertions that it keeps."""

    def __init__(self, source: PromptfooConfig, folder: str, home: str, tests: list[Test]) -> None:
        """`folder` is that of the config to be written, and `home` that of the other new files."""
        self._source, self._folder, self.code = source, folder, CodeConverter(source, folder, home)
        self._engine = Nunjucks(source.files, [folder, ""])
        self._reader = CheckReader(source.files, folder)
        self._ids, self._written, self._assertions = set[str](), dict[int, int](), 0
        self._supplied = {"env", "_conversation", *(str(test.setting("storeOutputAs")) for test in tests)}
        self._stored_by = {
            str(name): n
            for n, test in reversed([*enumerate(tests)])
            if (name := test.setting("storeOutputAs"))
        }
        self._positions = {id(test): number for number, test in enumerate(tests)}
        categories, self.categories_from = categories_of(tests)
        self.drafts = [draft for pair in zip(tests, categories, strict=True) for draft in self._drafts(*pair)]

    def tally(self) -> tuple[int, int]:
        """Say how many assertions are in some suite, and how many there were."""
        return sum(self._written.values()), self._assertions

    def _drafts(self, test: Test, category: str) -> Iterator[Draft]:
        obstacles = []
        for key, (value, place) in test.settings.items():
            if key in _DECISIVE and (key, value) != ("threshold", 1):
                self._source.omit(place, f"`{key}`, and so every assertion that it governs", _DECISIVE[key])
                obstacles.append(key)
            elif key not in (*_HARMLESS, *_DECISIVE):
                self._source.omit(place, f"`{key}`", "it has no counterpart")
        choices = None
        with self._source.part(test.place, "test"):
            choices = [self._variables(each) for each in combinations(self._source, test)]
        obstacles += ["vars"] * (choices is None)
        graders = [(test.grader, test.place)] if test.grader else []
        for variables in choices or [plain(test.vars)]:
            draft = Draft(test, self._labels(test, category), variables, [], list(obstacles), list(graders))
            for assertion, place in test.assertions:
                self._add(draft, assertion, place)
            yield draft._replace(converted=[]) if obstacles else draft

    def _labels(self, test: Test, category: str) -> dict[str, Any]:
        description = as_text(test.setting("description")) or ""
        labels = {
            "id": slug(description) and unused(slug(description), self._ids),
            "description": description,
            "category": category,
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
        if kind == "assert-set" and assertion.get("threshold") in (None, 1) and assertion.get("weight") != 0:
            for member in listed(assertion.get("assert")):
                self._add(draft, member, place_of(member, place))
            return
        self._assertions += 1
        with self._source.part(place, name := kind if isinstance(kind, str) else "an assertion"):
            if name != kind:
                raise NotConverted(
                    "it has no `type`; write it as {type: contains, value: TEXT}, or correct its `$ref`"
                )
            if assertion.get("weight") == 0:
                raise NotConverted("its weight is 0, so it never fails a test")
            if kind == "assert-set":
                raise NotConverted("its `threshold` lets it pass on part of its assertions")
            draft.converted.append(self._converted(draft, assertion, place))
            return
        draft.lost.append(name)

    def _converted(self, draft: Draft, assertion: dict[str, Any], place: Place) -> _Converted:
        kind, value, test = assertion["type"].removeprefix("not-"), assertion.get("value"), draft.test
        written = test.setting("transform") or test.setting("postprocess"), assertion.get("transform")
        transforms = [self.code.transform(each, place) for each in written if each]
        value_of = self._value_reader(draft, place)
        if kind in JUDGED:
            checks = judged_checks(assertion, value_of(value), draft.vars)
            self._source.differs(f"{kind}: {JUDGED[kind][1]}.")
            draft.graders[:0] = (
                [(assertion["provider"], place)] if assertion.get("provider") and kind != "similar" else []
            )
            return _Converted(checks, transforms, is_judged=True)
        if kind not in ("javascript", "python"):
            return _Converted([self._check(draft, assertion, place)], transforms)
        if not (isinstance(value, str) and value.strip()) or value.startswith("package:"):
            raise NotConverted("its value is neither code nor a file")
        check = self.code.check(kind, value if value.startswith(FILE) else value_of(value), place)
        check |= {"min": threshold} if is_number(threshold := assertion.get("threshold")) else {}
        return _Converted([check | ({} if kind == assertion["type"] else {"not": True})], transforms)

    def _value_reader(self, draft: Draft, place: Place) -> Callable[[Any], Any]:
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
            self._refuse_supplied(values, draft)
            return text

        return value_of

    def _check(self, draft: Draft, assertion: dict[str, Any], place: Place) -> Check:
        check: Check = plain(check_for(assertion, self._value_reader(draft, place)))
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

    def _refuse_supplied(self, values: Values, draft: Draft) -> None:
        """An output that an earlier test stored takes the place of a variable's own value."""
        stored = {name for name, first in self._stored_by.items() if first < self._positions[id(draft.test)]}
        for name in (values.unknown & self._supplied) | (values.used & stored):
            raise NotConverted(f"it uses `{name}`, which only promptfoo supplies")

    def _checks(self, draft: Draft, answerer: Answerer) -> Iterator[Check]:
        params = answerer.settings.get("model", {}).get("params", {})
        # promptfoo parses an answer that had to fit a schema, before any code sees it.
        parsing = ["JSON.parse(output)"] * ("'json_schema'" in str(params.get("response_format")))
        for checks, own, is_judged in draft.converted:
            transforms = [*answerer.transforms, *own]
            if is_judged and transforms:
                self._source.differs("A judge sees the answer as it was before any `transform`.")
            for check in checks:
                steps = (
                    [] if is_judged else [*parsing * bool(transforms or "promptfoo" in check), *transforms]
                )
                is_simple = check.keys() == {"javascript", "promptfoo"} and not steps
                yield (is_simple and plain_check(check["javascript"])) or with_transforms(check, steps)

    def case(self, draft: Draft, prompt: Part | None, answerer: Answerer) -> dict[str, Any]:
        """Without a prompt to try it on, all of its variables are taken to be used."""
        checks, lost = list(self._checks(draft, answerer)), draft.lost
        values, messages, is_app = self._values(draft), [], "app" in answerer.settings
        try:
            if prompt and not is_app and (checks or not lost):
                with _as_omission():
                    messages = prompt.render(values)
            self._refuse_supplied(values, draft)
        except NotConverted as why:
            self._source.omit(draft.test.place, "test", why)
            checks, lost = [], [*lost, "vars"]
        self._written |= {id(draft): len(draft.converted)} if checks else {}
        variables, used = dict(draft.vars), values.used & draft.vars.keys()
        for name, value in draft.vars.items() if is_app and "vars" not in lost else ():
            if isinstance(value, str) and value.startswith(FILE):  # an application would get the name
                path = posixpath.normpath(posixpath.join(self._folder, value.removeprefix(FILE)))
                variables[name] = self._source.files.text(path).strip()
        for name in filter(API_KEY.search, draft.vars.keys() - used):
            self._source.omit(draft.test.place, f"the variable '{name}'", "a key is never copied")
            del variables[name]
        inputs: dict[str, Any] = {"vars": variables}
        # promptreg would send a query that the prompt leaves unused after it, and promptfoo does not.
        ends_early = messages and messages[-1]["role"] != "user" and "query" in variables.keys() - used
        if not variables or (messages and not used) or ends_early:
            variables.pop("query", None)
            inputs = {"query": "", **inputs}
        if not (checks or lost) and any(each.test.assertions for each in self.drafts):
            self._source.omit(draft.test.place, "test", "it has no assertion, so it could never fail")
            lost = ["a test with no assertion"]
        rest = {"checks": checks, "not_converted": list(dict.fromkeys(lost))}
        return {key: value for key, value in (draft.labels | inputs | rest).items() if value not in ([], {})}
