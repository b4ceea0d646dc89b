"""What the page is told about one run of a suite. Its scripts turn this into elements."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice
from typing import Any, NamedTuple

from promptreg_action.checks.base import Check
from promptreg_action.checks.calls import as_json, calls_in
from promptreg_action.checks.grading import Outcome
from promptreg_action.checks.json_values import show
from promptreg_action.checks.judged import JudgedCheck
from promptreg_action.engine.traces.format import steps_in
from promptreg_action.report import details, tables
from promptreg_action.report.coverage import COVERAGE_LABELS
from promptreg_action.report.headlines import headline, title, tone_of
from promptreg_action.report.model import Report, SuiteReport
from promptreg_action.report.sections import sections
from promptreg_action.report.traces import describe_divergence, divergences_of
from promptreg_action.report.usage import usage_line
from promptreg_action.text import clip
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.findings import Column
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.scores import Score
from promptreg_action.verdict.statistics import wilson_interval

LONGEST_TEXT = 20_000
MOST_TRACES = 200
MOST_TRACED_CHARACTERS = 5_000_000
MOST_DIFF_LINES = 2000


class PageData:
    def __init__(self) -> None:
        self.texts: dict[str, int] = {}  # each is written once, and is named by its number
        self._room_for_traces = MOST_TRACED_CHARACTERS
        self._checks: dict[str, int] = {}  # many cases have the same

    def run(self, suite: SuiteReport, name: str, report: Report) -> dict[str, Any]:
        notes = [*details.remarks(suite), *filter(None, [usage_line(suite)])]
        return {
            "name": name,
            "title": title(suite),
            "tone": tone_of(suite),
            "headline": str(headline(suite)),
            "sides": [report.baseline.label, report.candidate.label],
            "charts": [_chart(each, suite.columns_of(each)) for each in suite.decisions],
            "sections": [
                [each.heading, list(map(str, each.lines)), each.is_detail] for each in sections(suite)
            ],
            "notes": list(dict.fromkeys(map(str, notes))),
            "patch": suite.patch_to_show,
            "files": list(_diffs(suite)),
            "cases": self._cases(suite) if suite.decision else [],
        }

    def _text(self, text: str) -> int:
        if (number := self.texts.get(text)) is None:
            number = self.texts.setdefault(clip(text, LONGEST_TEXT), len(self.texts))
        return number

    def _cases(self, suite: SuiteReport) -> list[dict[str, Any]]:
        first, last = suite.decisions[0], suite.decisions[-1]
        # Those that the other reports name come first, here too.
        order = {
            each.case.address: n for n, each in enumerate(details.cases_to_see(suite.decision or first)[1])
        }
        pairs = zip(first.results, last.results, strict=True)
        ranked = sorted(
            pairs, key=lambda pair: (order.get(pair[0].case.address, len(order)), not pair[0].fixed)
        )
        return [
            self._case(result, other, suite, first, has_trace=number < MOST_TRACES)
            for number, (result, other) in enumerate(ranked)
        ]

    def _case(
        self,
        result: CaseResult,
        compared: CaseResult,
        suite: SuiteReport,
        decision: Decision,
        *,
        has_trace: bool,
    ) -> dict[str, Any]:
        """`compared` is the same case in the suite's last table."""
        case = result.case
        found: dict[str, Any] = {
            "id": case.name,
            "category": case.category,
            "query": clip(case.query, LONGEST_TEXT),
            "checks": [self._check(each, suite) for each in case.checks],
            "before": [self._outcome(o, suite, has_trace and not n) for n, o in enumerate(result.baseline)],
            "after": [self._outcome(o, suite, has_trace and not n) for n, o in enumerate(result.candidate)],
            "broken": result.loss.least > 0 or result.broke or compared.broke,
            "fixed": result.fixed or compared.fixed,
            "flaky": result.is_flaky and details.wording_of(decision).has_flaky_cases,
            "slices": case.slices,
            "history": case.history,
            "goal": case.script and case.script.goal,
            "vars": case.vars
            and {k: self._text(show(v)) for k, v in suite.redact(case.with_files_read(case.vars)).items()},
            "known": decision.policy.is_known_failure(case),
            "disputed": case.disputed,
            "likely": case.failure_mode,
            "diverges": has_trace
            and result.broke
            and [str(describe_divergence(d)) for d in divergences_of(result)],
        }
        if compared is not result:
            sides = (compared.candidate, compared.baseline)
            found["preference"] = next((j.reason for side in sides for j in side[0].judged if j.reason), None)
        return {key: value for key, value in found.items() if value or key == "query"}

    def _check(self, check: Check, suite: SuiteReport) -> int:
        """A judged check is shown with its grade, and has no text here."""
        if (key := repr(check.described_with_turn())) not in self._checks:
            text = "" if isinstance(check, JudgedCheck) else clip(suite.redact(check.in_words()), 500)
            self._checks[key] = self._text(text)
        return self._checks[key]

    def _outcome(self, outcome: Outcome, suite: SuiteReport, has_trace: bool) -> dict[str, Any]:
        found: dict[str, Any] = {"status": outcome.status}
        if answer := outcome.answer:
            found["text"] = self._text(answer.text)
            if answer.tool_calls:
                found["calls"] = as_json(calls_in(answer.tool_calls, None))
            if answer.turns:
                found["transcript"] = [
                    [label, self._text(text)] for label, text in details.transcript_of(answer)
                ]
                found["failedTurn"] = outcome.failed_turn
                found["cutShort"] = any(turn.limit for turn in answer.turns)
            if answer.finish == "length":
                found["cutOff"] = True
            if has_trace and self._room_for_traces > 0:
                found["trace"] = [[label, self._traced(value)] for label, value in _trace(answer.trace())]
        if outcome.failed:
            found |= {
                "failed": [str(details.failure(check)) for check in outcome.failed],
                "failedAt": outcome.failed_at,
            }
        if outcome.error:
            found["error"] = outcome.error
        if outcome.judged:
            found["judged"] = [
                {
                    "check": each.question.check,
                    "status": "pass" if each.second_opinion == "overrules" else each.status,
                    "reason": each.reason,
                    "overruled": each.second_opinion == "overrules",
                    **{
                        name: self._text(suite.redact(getattr(each.question, name)))
                        for name in ("criterion", "reference", "source", "answer")
                    },
                }
                for each in outcome.judged
            ]
        return found

    def _traced(self, value: Any) -> int:
        known = len(self.texts)
        number = self._text(text := show(value))
        self._room_for_traces -= min(len(text), LONGEST_TEXT) * (len(self.texts) - known)
        return number


def _trace(trace: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for message in trace.get("prompt", {}).get("assembled", ()):
        yield f"Sent as {message.get('role')}", message.get("content") or message.get("tool_calls", "")
    for step in steps_in(trace) if trace else ():
        name = f"{step.index}. {step.kind}: {step.tool}"
        yield name, step.args
        yield f"{name}, {'error' if step.error else 'result'}", step.error or step.response


def _chart(decision: Decision, columns: Sequence[Column]) -> dict[str, Any]:
    def row(score: Score) -> dict[str, Any]:
        name, is_critical = tables.row_name(score, decision)
        further = (
            f"{each.heading.lower()} {' '.join(each.cells[score.name].split())}"
            for each in columns
            if each.cells.get(score.name, "-") != "-"
        )
        counts = [score.baseline, score.candidate]
        lowest = [(score.baseline or 0) / score.total - float(score.threshold)] * (score.baseline is not None)
        return {
            "name": str(name),
            "critical": is_critical,
            "isOverall": score is decision.overall,
            "total": score.total,
            "passed": counts,
            "intervals": [None if n is None else wilson_interval(n, score.total) for n in counts],
            "limit": max([*lowest, float(score.min_score or 0)]),
            "moves": [score.fixed, score.broken],
            "errors": score.unanswered,
            "tone": tables.tone(score),
            "remark": "; ".join(filter(None, [tables.remark(score, decision), *further])),
        }

    return {
        "byPreference": tables.layout_of(decision).in_one_cell is not None,
        "rows": list(map(row, decision.scores)),
    }


class _Mark(NamedTuple):
    path: str
    line: int
    kind: str  # of the lines that it may be on: + or -
    text: str
    label: str
    tone: str

    def piece_on(self, number: int, line: str) -> str | None:
        """Words that were removed have no exact line. A sentence may run over several."""
        if self.kind == "+" and not 0 <= number - self.line <= self.text.count("\n") + 2:
            return None
        pieces = (piece for piece in map(str.strip, self.text.split("\n")) if piece and piece in line)
        return next(pieces, self.text if number == self.line and self.kind == "+" else None)


def _marks(suite: SuiteReport) -> Iterator[_Mark]:
    for culprit in suite.blame.culprits if suite.blame else ():
        for path, line, old, new in (*culprit.words, *culprit.partners):
            label = f"{'Breaks' if new else 'Removing this breaks'} {culprit.category}"
            yield _Mark(path, line, "+" if new else "-", new or old, label, "bad")
    for each in suite.changed_instructions:
        if label := COVERAGE_LABELS.get(each.status, ""):
            yield _Mark(
                each.path, each.line, "-" if each.change == "deleted" else "+", each.text, label, "doubtful"
            )


def _diffs(suite: SuiteReport) -> Iterator[dict[str, Any]]:
    for path, old, new in suite.edited_files():
        marks, before, after = (
            [m for m in _marks(suite) if m.path == path],
            old.splitlines(),
            new.splitlines(),
        )
        groups = SequenceMatcher(None, before, after).get_grouped_opcodes(2)
        yield {
            "path": path,
            "hunks": [list(islice(_lines(g, before, after, marks), MOST_DIFF_LINES)) for g in groups],
        }


def _lines(
    group: Sequence[Any], before: list[str], after: list[str], marks: list[_Mark]
) -> Iterator[list[Any]]:
    """Each has its kind, its number on its own side, its text, and the marks on it."""
    for change, i, j, k, m in group:
        removed = [("-", n + 1, before[n]) for n in range(i, j) if change != "equal"]
        for kind, number, text in (
            *removed,
            *((" " if change == "equal" else "+", n + 1, after[n]) for n in range(k, m)),
        ):
            pieces = ((mark.piece_on(number, text), mark) for mark in marks if mark.kind == kind)
            yield [
                kind,
                number,
                clip(text, LONGEST_TEXT),
                [[piece, *mark[-2:]] for piece, mark in pieces if piece],
            ]
