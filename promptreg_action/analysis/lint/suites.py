"""Puts a suite through every lint check."""

import re
from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any, Literal, NamedTuple

from promptreg_action.analysis.lint.contradictions import against_tools, contradictions
from promptreg_action.checks.base import Check
from promptreg_action.checks.cases import Case
from promptreg_action.checks.contains import AllOf, AnyOf, ExpectedPatterns, MustNotContain
from promptreg_action.checks.expected import Expected, ExpectedIntent
from promptreg_action.checks.json_schema import schema_error
from promptreg_action.checks.label import Label
from promptreg_action.checks.number import Number
from promptreg_action.checks.replies import Unchecked
from promptreg_action.checks.text_rules import fold_case
from promptreg_action.checks.tool_use import ExpectedCalls, ExpectedClarification
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.errors import Place, at
from promptreg_action.phrase import Phrase, count, share
from promptreg_action.suite.conversations import read_tools
from promptreg_action.suite.files import Files
from promptreg_action.suite.golden.leaks import find_leaks
from promptreg_action.suite.golden.scripts import idle_keys
from promptreg_action.suite.passages import Passage, passages_in, words_of
from promptreg_action.suite.prompts.unsent import same_request_for_all, unfilled

_BARE_NUMBER = re.compile(r"[-$\u20ac\u00a3]?\d+(?:[.,]\d+)*%?")


class Finding(NamedTuple):
    """A finding is one problem that lint found."""

    place: Place
    level: Literal["error", "warning"]
    rule: str
    message: Phrase
    case: str | None = None


def findings_in(suite: Comparison) -> list[Finding]:
    cases = [case for case in suite.cases if not case.perturbed_from]
    findings = [
        *_impossible(suite, cases),
        *_duplicates(cases),
        *_leaks(suite, cases),
        *_small_groups(suite),
        *_large_groups(suite),
        *_bare_numbers(cases),
        *_unsent_inputs(suite, cases),
        *(
            Finding(c.place, "warning", "no-effect", text)
            for c, text in idle_keys(cases, suite.suite.settings)
        ),
    ]
    return sorted(findings, key=lambda finding: (finding.place.path, finding.place.line or 0))


def _about(case: Case, level: Literal["error", "warning"], rule: str, message: Phrase) -> Finding:
    # Someone has already said that a disputed case may be wrong.
    return Finding(
        case.place,
        "warning" if case.disputed else level,
        rule,
        Phrase("case {} {}", case.name, message),
        case.id,
    )


def _impossible(suite: Comparison, cases: Sequence[Case]) -> Iterator[Finding]:
    variant, params = suite.reference, suite.reference.model.params
    complain = at(variant.origin.place("model", "params"), "the suite")
    tools = variant.prompt.tools or (read_tools(params["tools"], complain) if "tools" in params else [])
    output_schema = _dig(params, "response_format", "json_schema", "schema") or _dig(
        params, "output_config", "format", "schema"
    )
    for schema in filter(None, [output_schema, *(tool["parameters"] for tool in tools)]):
        if problem := schema_error(schema):
            raise complain(f"has a tool or output schema that is invalid: {problem}", "Correct it.")
    for case in (part for whole in cases for part in whole.by_turn()):
        try:
            yield from (
                _about(case, "error", "contradiction", line) for line in contradictions(case, output_schema)
            )
            yield from (
                _about(case, "error", "tools", line) for line in (against_tools(case, tools) if tools else ())
            )
        except Unchecked as reason:
            yield _about(case, "error", "contradiction", Phrase("cannot be checked: {}", str(reason)))


def _dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _duplicates(cases: Sequence[Case]) -> Iterator[Finding]:
    first_with: dict[tuple[str, str], Case] = {}
    for case in cases:
        first = first_with.setdefault(
            (" ".join(fold_case(case.query).split()), repr([case.vars, case.history, case.further_inputs])),
            case,
        )
        if first is case:
            continue
        same = Phrase("has the query of {} ({})", first.name, str(first.place))
        if _disagree(first, case):
            yield _about(case, "error", "duplicate", Phrase("{}, and expects something else", same))
        elif first.query == case.query:  # another spelling may be there on purpose
            yield _about(case, "warning", "duplicate", Phrase("{}, so one answer counts twice", same))


def _disagree(first: Case, second: Case) -> bool:
    def values(case: Case, kind: type[Check]) -> set[str]:
        own = (check.value for check in case.checks_of(kind) if not getattr(check, "negated", False))
        return {
            fold_case(repr(value)) for each in own for value in (each if isinstance(each, tuple) else [each])
        }

    kinds = (Expected, ExpectedIntent, ExpectedCalls, Label, Number)
    choices = ((values(first, kind), values(second, kind)) for kind in kinds)
    return any(a and b and a != b for a, b in choices) or any(
        values(a, ExpectedPatterns) & values(b, MustNotContain)
        or (a.checks_of(ExpectedClarification) and any(any(c.value) for c in b.checks_of(ExpectedCalls)))
        for a, b in ((first, second), (second, first))
    )


def _bare_numbers(cases: Sequence[Case]) -> Iterator[Finding]:
    for case in cases:
        searches = (
            c for c in case.checks if isinstance(c, ExpectedPatterns | AllOf | AnyOf) and not c.forbids
        )
        for check, text in (
            (c, text) for c in searches for text in c.value if _BARE_NUMBER.fullmatch(text.strip())
        ):
            longer = re.sub(r"\d", r"2\g<0>", text, count=1)
            template = "has the bare number {} in {}, which also matches {}; use the number check"
            yield _about(case, "warning", "number", Phrase(template, text, check.key, longer))


def _unsent_inputs(suite: Comparison, cases: Sequence[Case]) -> Iterator[Finding]:
    variant = suite.reference
    if variant.answerer.runs_repository_code:
        return
    if message := same_request_for_all(cases, variant.request):
        yield Finding(Place(variant.prompt_path), "error", "unsent", message)
    for place, _, advice in unfilled(variant.prompt.passages, cases[0], variant.request(cases[0])):
        yield Finding(place, "warning", "unsent", advice)


def _leaks(suite: Comparison, cases: Sequence[Case]) -> Iterator[Finding]:
    passages = [*suite.reference.prompt.passages, *_training_passages(suite)]
    for case, place, is_exact in find_leaks(cases, passages):
        message = Phrase(f"has its query{'' if is_exact else ', or nearly,'} in {{}}", str(place))
        yield _about(case, "error" if is_exact else "warning", "leak", message)
    held_out = suite.suite.settings.held_out
    texts = [f" {' '.join(words_of(passage.text))} " for passage in passages] if held_out else []
    for name in held_out:
        needle, seen = f" {' '.join(words_of(name))} ", set()
        for passage, text in zip(passages, texts, strict=True):
            if needle.strip() and needle in text and passage.start.path not in seen:
                seen.add(passage.start.path)
                place = passage.place_of(text.count(" ", 0, text.index(needle)))
                yield Finding(place, "error", "held-out", Phrase("{} is held out, and appears here", name))


def _training_passages(suite: Comparison) -> Iterator[Passage]:
    origin, snapshot = suite.reference.origin, suite.reference.snapshot
    golden = {case.place.path for case in suite.cases}
    for written in suite.suite.settings.training:
        pattern = origin.path(written, "training")
        on_disk = snapshot.repo.root / pattern
        if (
            not snapshot.match(pattern)
            and on_disk.is_file()
            and on_disk.resolve().is_relative_to(snapshot.repo.root)
        ):
            snapshot = snapshot.with_overlay(
                {pattern: on_disk.read_bytes()}
            )  # training data is often ignored
        for path in snapshot.match(pattern) or [pattern]:
            if path not in golden:
                yield from passages_in(Files(snapshot).text(path, origin.place("training")), path)


def _large_groups(suite: Comparison) -> Iterator[Finding]:
    if advice := suite.saving_advice():
        yield Finding(suite.suite.origin.place(), "warning", "large", advice)


def _small_groups(suite: Comparison) -> Iterator[Finding]:
    members: dict[str, list[Case]] = {}
    for case in filter(suite.policy.counts, suite.cases):
        for name in [
            *[case.category] * (not case.perturbed_from),
            *filter(suite.policy.is_critical, case.slices),
        ]:
            members.setdefault(name, []).append(case)
    for name, group in members.items():
        size, threshold, min_broken = len(group), suite.policy.threshold_of(name), suite.policy.min_broken
        if size < min_broken:
            template = "{} has {}, fewer than min_broken ({}), so it can never block"
            yield Finding(
                group[0].place, "warning", "small", Phrase(template, name, count(size, "case"), min_broken)
            )
        elif 0 < threshold * size < 1 and min_broken == 1:
            template = (
                "{} has {}, so losing one exceeds its {} threshold; "
                "to allow one, have {} cases or set min_broken: 2"
            )
            message = Phrase(template, name, count(size, "case"), share(threshold), ceil(1 / threshold))
            yield Finding(group[0].place, "warning", "small", message)
