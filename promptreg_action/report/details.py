"""What a report says below the table: the cases to look at, remarks, and what to do next."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import singledispatch
from itertools import zip_longest
from typing import NamedTuple

from promptreg_action.checks.calls import calls_in, show_calls
from promptreg_action.checks.grading import FailedCheck
from promptreg_action.checks.json_values import parse
from promptreg_action.checks.tool_use import ExpectedCalls
from promptreg_action.checks.transcripts import calls_made
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.records import Answer, Calls
from promptreg_action.report.evidence import sampling_remarks, size_remarks
from promptreg_action.report.excerpts import excerpts
from promptreg_action.report.model import Report, Revision, SuiteReport
from promptreg_action.report.traces import describe_divergence, telling_divergences, trace_remarks
from promptreg_action.text import clip
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.results import CaseResult

MOST_ERRORS_SHOWN = 3


class Wording(NamedTuple):
    """These are the words in which a kind of decision speaks of its cases."""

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
    """Give a heading and the cases, with those that block first and their categories taking turns."""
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
    turn = after.failed_turn
    sides = [_in_turn(each.answer, turn) if each and each.answer else None for each in (before, after)]
    old, new = excerpts(_text(sides[0], result), _text(sides[1], result), failed, limit)
    asked = [str(each["content"]) for each in result.case.history if each["role"] == "user"]
    lines = [("earlier", Phrase("{}", clip(text, limit))) for text in asked[-1:]]
    if (shown := sides[1]) and shown.turns:
        lines.append(("query", Phrase("turn {}: {}", len(shown.turns), clip(shown.turns[-1].query, limit))))
    else:
        lines.append(("query", Phrase("{}", clip(result.case.query, limit))))
    if sides[0]:
        lines.append(("before", _answer(old, sides[0])))
    lines.append(("after", _answer(new, sides[1])))
    lines += [("failed", failure(check, turn)) for check in after.failed]
    if after.answer and after.answer.turns:
        lines += [(label, Phrase("{}", clip(text, limit))) for label, text in transcript_of(after.answer)]
    parts = telling_divergences(result) if with_trace else []
    # After a first point, the output is no news: it stands just above.
    lines += [
        ("then" if n else "differs", describe_divergence(p))
        for n, p in enumerate(parts)
        if not (n and p.at == "output")
    ]
    if result.case.failure_mode:
        lines.append(("likely", Phrase("{}", clip(result.case.failure_mode, limit))))
    return lines


def failure(check: FailedCheck, turn_shown: int | None = None) -> Phrase:
    turn = f"turn {check.turn}, " if check.turn and check.turn != turn_shown else ""
    return Phrase(f"{turn}{check.name}: {{}}", check.reason)


def transcript_of(answer: Answer) -> list[tuple[str, str]]:
    """Give a conversation's lines, each with a label such as `user 2`."""
    lines: list[tuple[str, str]] = []
    for number, turn in enumerate(answer.each_turn(), 1):
        lines += (f"user {number}", turn.turns[-1].query), (f"reply {number}", _with_calls(turn) or "(empty)")
    return lines


def _in_turn(answer: Answer, turn: int | None) -> Answer:
    """Without a turn, give the last. The other side's conversation may have ended sooner."""
    return answer.in_turn(min(turn or len(answer.turns), len(answer.turns))) if answer.turns else answer


def _with_calls(turn: Answer) -> str:
    calls = calls_made(turn)
    return f"{f'[{show_calls(calls)}]' if calls else ''} {turn.text.strip()}".strip()


def _text(answer: Answer | None, result: CaseResult) -> str:
    if answer is None or answer.turns:
        return _with_calls(answer) if answer else ""
    text, native = answer.text.strip(), answer.tool_calls
    if native:
        return f"{text} {show_calls(calls_in(native, None))}".strip()
    plan = calls_in([], parse(text)) if result.case.checks_of(ExpectedCalls) else []
    return show_calls(plan) if plan else text


def _answer(text: str, answer: Answer | None) -> Phrase:
    shown = Phrase("{}", text) if text else Phrase("(empty)")
    return Phrase("{} (cut off by the token limit)", shown) if answer and answer.finish == "length" else shown


def _cut_short(decision: Decision, side: str) -> Iterator[Phrase]:
    reasons = {
        "turns": "Cut short at max_turns, and graded as it stood",
        "steps": "Cut short at the limit on model calls in one turn, and graded as it stood",
    }
    firsts = (
        (result, getattr(result, side)[0].answer) for result in decision.results if getattr(result, side)
    )
    conversations = [(result.case.name, answer.turns) for result, answer in firsts if answer and answer.turns]
    for limit, reason in reasons.items():
        if names := [name for name, turns in conversations if any(turn.limit == limit for turn in turns)]:
            yield Phrase(f"{reason} ({side}): {{}}.", listed(names))


def remarks(suite: SuiteReport, *, with_detail: bool = True) -> list[Phrase]:
    if not suite.decisions:
        return list(suite.notes)
    first, shown = suite.decisions[0], list(map(id, suite.headline_findings))
    found = [each.summary for each in suite.findings if each.summary and id(each) not in shown]
    found += (line for each in suite.findings for line in each.notes)
    for side in ("baseline", "candidate"):
        found += [*_missing(suite, side), *_cut_short(first, side)]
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
    live, cached, judge_live, judge_cached, user_live, user_cached = map(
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
    if not is_brief and user_live + user_cached:
        line = Phrase("{} The simulated user: {} live, {} cached.", line, user_live, user_cached)
    return Phrase("{} Unchanged: {}.", line, Phrase.join(", ", report.skipped)) if report.skipped else line


def comparison_footer(reports: Sequence[Report]) -> Phrase:
    live = sum(suite.calls.live for report in reports for suite in report.suites)
    return Phrase(
        "Calls: {} live. To read the answers, run `promptreg view`, or add --format markdown.", live
    )


def comparison_remarks(reports: Sequence[Report], suite_index: int) -> list[Phrase]:
    """List the remarks. One that does not hold for every version says which it is about."""
    each = [(report.candidate.label, remarks(report.suites[suite_index])) for report in reports]
    uses = Counter(str(remark) for _, found in each for remark in found)
    return [
        remark if uses[str(remark)] == len(reports) else Phrase("{}: {}", label, remark)
        for label, found in each
        for remark in found
    ]
