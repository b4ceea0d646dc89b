"""What a report says below the table: the cases to look at, remarks, and what to do next."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import singledispatch
from itertools import zip_longest
from typing import NamedTuple

from promptreg_action.checks.calls import calls_in, show_calls
from promptreg_action.checks.grading import Outcome
from promptreg_action.checks.json_values import parse
from promptreg_action.checks.tool_use import ExpectedCalls
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.records import Calls
from promptreg_action.report.evidence import sampling_remarks, size_remarks
from promptreg_action.report.excerpts import excerpts
from promptreg_action.report.model import Report, Revision, SuiteReport
from promptreg_action.report.traces import describe_divergence, divergences_of, trace_remarks
from promptreg_action.text import clip
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.results import CaseResult

MOST_ERRORS_SHOWN = 3


class Wording(NamedTuple):
    """How a kind of decision speaks of its cases."""

    lost_cases: str = "Cases that broke"
    has_flaky_cases: bool = True


@singledispatch
def wording_of(decision: Decision) -> Wording:
    return Wording()


@singledispatch
def remarks_on(decision: Decision, with_detail: bool) -> tuple[list[Phrase], list[Phrase]]:
    """Give the remarks that go before the suite's own notes, and those that go after them."""
    first = [
        *sampling_remarks(decision, with_detail=with_detail),
        *trace_remarks(decision, with_detail=with_detail),
        *_fixed_known_failures(decision),
    ]
    return first, size_remarks(decision, with_detail=with_detail)


def cases_to_see(decision: Decision) -> tuple[str, list[CaseResult]]:
    """A heading and the cases, with those that block first and their categories taking turns."""
    compared = decision.overall.baseline is not None and not decision.nothing_passes

    def is_shown(result: CaseResult) -> bool:
        return result.loss.least > 0 or result.broke if compared else result.after == "fail"

    results: list[CaseResult] = []
    for rank in range(3):
        groups = [
            sorted(
                filter(is_shown, score.results),
                key=lambda result: (not result.case.must_pass, result.is_flaky),
            )
            for score in sorted(decision.groups, key=lambda score: score.change)
            if (0 if score.blocks else 1 if score.counted else 2) == rank
        ]
        results += [result for turn in zip_longest(*groups) for result in turn if result]
    heading = wording_of(decision).lost_cases
    return heading if compared else "Cases that fail", list(dict.fromkeys(results))


def case_title(result: CaseResult, decision: Decision) -> Phrase:
    marks = ", known failure" * decision.policy.is_known_failure(result.case)
    marks += ", flaky" * (result.is_flaky and wording_of(decision).has_flaky_cases)
    marks += ", must_pass" * result.case.must_pass
    marks += ", disputed" * bool(result.case.disputed)
    return Phrase(f"{{}} ({{}}{marks})", result.case.name, result.case.category)


def case_lines(result: CaseResult, limit: int, *, with_trace: bool = True) -> list[tuple[str, Phrase]]:
    # Of repeated samples, those that show the break.
    after = max(result.candidate[: result.first_samples], key=lambda outcome: outcome.status == "fail")
    before = max(result.baseline[: result.first_samples], key=lambda o: o.status == "pass", default=None)
    failed = [check for number, check in enumerate(result.case.checks) if number in after.failed_at]
    old, new = excerpts(_text(before, result), _text(after, result), failed, limit)
    asked = [str(turn["content"]) for turn in result.case.history if turn["role"] == "user"]
    lines = [("earlier", Phrase("{}", clip(text, limit))) for text in asked[-1:]]
    lines.append(("query", Phrase("{}", clip(result.case.query, limit))))
    if before and before.answer:
        lines.append(("before", _answer(old, before)))
    lines.append(("after", _answer(new, after)))
    lines += [("failed", Phrase(f"{check.name}: {{}}", check.reason)) for check in after.failed]
    parts = divergences_of(result) if with_trace else []
    # After a first point, the output is no news: it stands just above.
    lines += [
        ("then" if n else "differs", describe_divergence(p))
        for n, p in enumerate(parts)
        if not (n and p.at == "output")
    ]
    if result.case.failure_mode:
        lines.append(("likely", Phrase("{}", clip(result.case.failure_mode, limit))))
    return lines


def _text(outcome: Outcome | None, result: CaseResult) -> str:
    if outcome is None or outcome.answer is None:
        return ""
    text, native = outcome.answer.text.strip(), outcome.answer.tool_calls
    if native:
        return f"{text} {show_calls(calls_in(native, None))}".strip()
    plan = calls_in([], parse(text)) if result.case.checks_of(ExpectedCalls) else []
    return show_calls(plan) if plan else text


def _answer(text: str, outcome: Outcome) -> Phrase:
    finish = outcome.answer.finish if outcome.answer else None
    shown = Phrase("{}", text) if text else Phrase("(empty)")
    return Phrase("{} (cut off by the token limit)", shown) if finish == "length" else shown


def remarks(suite: SuiteReport, *, with_detail: bool = True) -> list[Phrase]:
    if not suite.decisions:
        return list(suite.notes)
    first, shown = suite.decisions[0], list(map(id, suite.headline_findings))
    found = [each.summary for each in suite.findings if each.summary and id(each) not in shown]
    found += (line for each in suite.findings for line in each.notes)
    for side in ("baseline", "candidate"):
        found += _missing(suite, side)
        answers = (outcome.answer for result in first.results for outcome in getattr(result, side)[:1])
        if cut := sum(answer.finish == "length" for answer in answers if answer):
            found.append(
                Phrase("The token limit cut off {}; it is set in params.", count(cut, f"{side} answer"))
            )
    parts = [remarks_on(each, with_detail) for each in suite.decisions]
    return [
        *found,
        *(line for own, _ in parts for line in own),
        *suite.notes,
        *(line for _, own in parts for line in own),
    ]


def _missing(suite: SuiteReport, side: str) -> list[Phrase]:
    errors: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for result in (result for decision in suite.decisions for result in decision.results):
        for outcome in (each for each in getattr(result, side) if each.error):
            is_comparison = any(each.question.is_a_preference for each in outcome.judged)
            what = "comparison" if is_comparison else f"{side} {'grade' if outcome.judged else 'answer'}"
            if not (is_comparison and side == "baseline"):  # both sides hold that error
                errors[what, outcome.error][result.case.name] = None
    commonest = sorted(errors.items(), key=lambda item: -len(item[1]))
    found = [
        Phrase(
            f"No {what} for {{}}: {{}} ({{}})",
            count(len(names), "case"),
            clip(reason, 500),
            listed([*names], 3),
        )
        for (what, reason), names in commonest[:MOST_ERRORS_SHOWN]
    ]
    if any(what.endswith(("grade", "comparison")) for what, _ in errors) and side == "candidate":
        found.append(Phrase("The judge is {}. It is set under `judge` in the config.", suite.judge or ""))
    if rest := sum(len(names) for _, names in commonest[MOST_ERRORS_SHOWN:]):
        found.append(Phrase(f"No {side} answer for {{}} more, for other reasons.", rest))
    return found


def _fixed_known_failures(decision: Decision) -> list[Phrase]:
    """A category of known failures may always have held a few passes; those are no news."""
    names = []
    for score in decision.categories:
        known = [result for result in score.results if decision.policy.is_known_failure(result.case)]
        passing = [result for result in known if result.rate_after.least == 1]
        is_news = score.counted or len(passing) == len(known)
        names += [result.case.name for result in passing if is_news or result.fixed]
    template = "Known failures that now pass: {}. Take them out of known_failures to guard them."
    return [Phrase(template, listed(names))] if names else []


def calls_line(report: Report, *, is_brief: bool = False) -> Phrase:
    live, cached, judge_live, judge_cached = map(
        sum, zip(Calls(), *(s.calls for s in report.suites), strict=True)
    )
    line = Phrase(
        "Compared {0} with {1}, offline: {3} answers came from a recording."
        if report.invocation.offline
        else "Compared {} with {}. Calls: {} live, {} cached.",
        report.candidate.label,
        report.baseline.label,
        live,
        cached,
    )
    if report.baseline == Revision("no commit") and not report.invocation.offline:
        line = Phrase("There is no commit to compare with yet. Calls: {} live, {} cached.", live, cached)
    elif live and any(suite.blame for suite in report.suites):
        line = Phrase("{} That includes resampling and the search for the cause.", line)
    if not is_brief and (judges := list(dict.fromkeys(s.judge for s in report.suites if s.judge))):
        line = Phrase(
            "{} Of those, the judge ({}): {} live, {} cached.", line, listed(judges), judge_live, judge_cached
        )
    return Phrase("{} Unchanged: {}.", line, Phrase.join(", ", report.skipped)) if report.skipped else line


def comparison_footer(reports: Sequence[Report]) -> Phrase:
    live = sum(suite.calls.live for report in reports for suite in report.suites)
    return Phrase(
        "Calls: {} live. To read the answers, run `promptreg view`, or add --format markdown.", live
    )


def comparison_remarks(reports: Sequence[Report], suite_index: int) -> list[Phrase]:
    """Those that do not hold for every version say which they are about."""
    each = [(report.candidate.label, remarks(report.suites[suite_index])) for report in reports]
    uses = Counter(str(remark) for _, found in each for remark in found)
    return [
        remark if uses[str(remark)] == len(reports) else Phrase("{}: {}", label, remark)
        for label, found in each
        for remark in found
    ]
