"""The report as JSON. Programs depend on it: fields may be added, never changed."""

from collections.abc import Callable, Sequence
from typing import Any

from promptreg_action.checks.calls import as_json, calls_in
from promptreg_action.checks.grading import Outcome
from promptreg_action.checks.transcripts import calls_made
from promptreg_action.records import Answer
from promptreg_action.report import coverage, tried_cases
from promptreg_action.report.blame import blame_lines
from promptreg_action.report.calibration import Calibration
from promptreg_action.report.details import remarks
from promptreg_action.report.evidence import noise_gap
from promptreg_action.report.headlines import headline
from promptreg_action.report.json_text import SCHEMA, dump
from promptreg_action.report.model import Culprit, History, Repair, Report, SuiteCoverage, SuiteReport
from promptreg_action.report.next_steps import next_steps
from promptreg_action.report.ranking import best_version
from promptreg_action.report.traces import divergence_counts, divergences_of, sent_changes
from promptreg_action.report.tried_cases import TriedCases
from promptreg_action.report.usage import usage_of
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.scores import Score
from promptreg_action.verdict.statistics import wilson_interval
from promptreg_action.verdict.verdicts import Verdict


def render(report: Report) -> str:
    return dump(_report(report))


def render_comparison(reports: Sequence[Report]) -> str:
    return dump(comparison(reports, _report))


def comparison(reports: Sequence[Report], as_data: Callable[[Report], dict[str, Any]]) -> dict[str, Any]:
    """A comparison stops no change, so its reports have no next steps."""
    best = {suite.name: best_version(reports, index) for index, suite in enumerate(reports[0].suites)}
    return {
        "schema": SCHEMA,
        "comparisons": [as_data(each) | {"next_steps": []} for each in reports],
        "best": {name: report and report.candidate.label for name, report in best.items()},
    }


def render_tried_cases(tried: TriedCases) -> str:
    return dump({"schema": SCHEMA, **tried_cases.as_json(tried, lambda result: _case(result, Policy()))})


def steps_of(report: Report) -> list[dict[str, Any]]:
    return [step.as_json() for step in next_steps(report)]


def blame_entries(suite: SuiteReport) -> list[dict[str, Any]]:
    return [entry for culprit in suite.blame.culprits for entry in _blamed(culprit)] if suite.blame else []


def render_history(histories: Sequence[History]) -> str:
    reports = [{**_report(report), "next_steps": []} for history in histories for report in history.reports]
    notes = [str(remark) for history in histories for remark in history.remarks]
    return dump({"schema": SCHEMA, "history": reports, "notes": notes})


def render_calibration(calibration: Calibration) -> str:
    checks = [
        {
            "check": each.check,
            "total": len(each.graded),
            "errors": len(each.errors),
            **{
                name + suffix: figure
                for name, rate in (
                    ("true_positive_rate", each.rate(True)),
                    ("true_negative_rate", each.rate(False)),
                )
                for suffix, figure in (("", rate.share), ("_interval", rate.interval))
            },
            "kappa": each.kappa,
            "disagreements": [
                {
                    "id": row.name,
                    "line": row.line,
                    "label": "pass" if row.label else "fail",
                    "query": row.query,
                    "answer": row.answer,
                    "reason": row.reason,
                }
                for row in each.disagreements
            ],
        }
        for each in calibration.checks
    ]
    calls = {"live": calibration.calls.live, "cached": calibration.calls.cached}
    return dump({"schema": SCHEMA, "judge": calibration.judge, "calls": calls, "checks": checks})


def render_coverage(suites: Sequence[SuiteCoverage]) -> str:
    return dump({"schema": SCHEMA, "suites": list(map(coverage.as_json, suites))})


def _report(report: Report) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "verdict": report.verdict.value,
        "baseline": report.baseline._asdict(),
        "candidate": report.candidate._asdict(),
        "offline": report.invocation.offline,
        "suites": list(map(_suite, report.suites)),
        "next_steps": steps_of(report),
        "notes": list(map(str, report.notes)),
    }


def _suite(suite: SuiteReport) -> dict[str, Any]:
    decision, blame = next(iter(suite.decisions), None), suite.blame
    before, after = (usage._asdict() if usage else None for usage in usage_of(suite))
    return {
        "name": suite.name,
        "verdict": suite.verdict.value,
        "summary": "Nothing that it reads has changed."
        if suite.verdict is Verdict.SKIPPED
        else str(headline(suite)),
        "overall": _counts(decision.overall) if decision else None,
        "categories": list(map(_group, decision.categories)) if decision else [],
        "slices": list(map(_group, decision.slices)) if decision else [],
        "divergence": divergence_counts(decision) if decision else {},
        "sent": [
            {**change._asdict(), "cases": cases}
            for change, cases in (sent_changes(decision) if decision else ())
        ],
        **{
            key: [
                coverage.place_and_text(each)
                for each in coverage.with_status(suite.changed_instructions, status)
            ]
            for key, status in (
                ("untested", "untested"),
                ("coverage_unknown", "unknown"),
                ("harmful", "harmful"),
            )
        },
        "twins": _perturbed_cases(decision) if decision else None,
        "cases": [_case(result, decision.policy) for result in decision.results] if decision else [],
        "blame": blame_entries(suite),
        "repair": _repair(blame.repair) if blame and blame.repair else None,
        "calls": {"live": suite.calls.live, "cached": suite.calls.cached},
        "judge": suite.judge
        and {
            "name": suite.judge,
            "calls": {"live": suite.calls.judge_live, "cached": suite.calls.judge_cached},
        },
        "simulated_user": {"calls": {"live": suite.calls.user_live, "cached": suite.calls.user_cached}}
        if suite.calls.user_live + suite.calls.user_cached
        else None,
        "not_run": len(suite.not_run),
        "no_worse": None,
        "increases": [],
        "must_pass": [],
        "pin": None,
        **{key: value for each in suite.findings for key, value in each.fields.items()},
        "usage": {"baseline": before, "candidate": after},
        "accepted": [
            {"reason": each.reason, "cases": sorted(name.id for name in each.lost | each.unanswered)}
            for each in suite.acceptances
        ],
        "loosened": [{"text": str(line), "applied": not suite.loosenings_wait} for line in suite.loosenings],
        "edited": [
            {"id": edit.result.case.id, "by_old_expectation": edit.by_earlier_expectation.status}
            for edit in suite.edits
        ],
        "notes": list(map(str, [*blame_lines(suite), *remarks(suite)])),
    }


def _group(score: Score) -> dict[str, Any]:
    return {"name": score.name, "critical": score.critical, **_counts(score)}


def _perturbed_cases(decision: Decision) -> dict[str, Any] | None:
    gap = noise_gap(decision)
    if gap is None:
        return None
    sides = {side: {"clean": clean, "noisy": noisy} for side, (clean, noisy) in gap.passed.items()}
    return {"pairs": gap.pairs, "baseline": None, **sides}


def _blamed(culprit: Culprit) -> list[dict[str, Any]]:
    return [
        {
            "path": words.path,
            "line": words.line,
            "text": words.new or words.old,
            "added": words.new,
            "removed": words.old,
            "category": culprit.category,
            **({"turn": culprit.turn} if culprit.turn else {}),
            "partner": is_partner,
            "mended": None if is_partner else culprit.fixed,
            "tried": None if is_partner else culprit.tried,
        }
        for is_partner, group in ((False, culprit.words), (True, culprit.partners))
        for words in group
    ]


def _repair(repair: Repair) -> dict[str, Any]:
    suite = _suite(repair.suite)
    return {
        "patch": None if repair.holds_secret else repair.patch,
        **{key: suite[key] for key in ("verdict", "overall", "categories")},
    }


def _counts(score: Score) -> dict[str, Any]:
    def by_side(before: object, after: object) -> dict[str, object]:
        return {"baseline": None if score.baseline is None else before, "candidate": after}

    estimate, evidence = score.estimate, score.evidence
    intervals = (wilson_interval(passed or 0, score.total) for passed in (score.baseline, score.candidate))
    return {
        "total": score.total,
        "baseline": score.baseline,
        "candidate": score.candidate,
        "fixed": score.fixed,
        "broken": score.broken,
        "unanswered": score.unanswered,
        "status": score.status,
        "estimate": by_side(*map(float, estimate)) if estimate else None,
        "confirmation": {key: getattr(evidence, key) for key in ("finding", "cases", "samples", "p")}
        if evidence
        else None,
        "interval": None if score.unanswered else by_side(*intervals),
        "p": None if score.baseline is None else score.p_over_cases,
    }


def _case(result: CaseResult, policy: Policy) -> dict[str, Any]:
    case = result.case
    return {
        "id": case.id,
        "file": case.place.path,
        "category": case.category,
        "query": case.query,
        "known_failure": policy.is_known_failure(case),
        "disputed": case.disputed,
        "must_pass": case.must_pass,
        "twin_of": case.perturbed_from,
        "divergences": [part._asdict() for part in divergences_of(result)] if result.broke else [],
        "leaked": result.leaked,
        "flaky": result.is_flaky,
        "failure_mode": case.failure_mode,
        "baseline": _outcome(result.baseline) if result.baseline else None,
        "candidate": _outcome(result.candidate),
    }


def _outcome(samples: Sequence[Outcome]) -> dict[str, Any]:
    outcome = samples[0]
    answer = outcome.answer
    return {
        "outcome": outcome.status,
        "output": answer.text if answer else None,
        "tool_calls": as_json(calls_in(answer.tool_calls, None)) if answer else [],
        "failed_checks": [check.name for check in outcome.failed],
        "reasons": [str(check.reason) for check in outcome.failed],
        "judged": [
            {
                "check": each.question.check,
                "criterion": each.question.criterion or each.question.reference or None,
                "outcome": each.status,
                "reason": each.reason,
                "second_opinion": each.second_opinion,
            }
            for each in outcome.judged
        ],
        "run_id": answer.run_id if answer else None,
        "truncated": answer is not None and answer.finish == "length",
        "error": outcome.error,
        "samples": [sample.status for sample in samples],
        **(_conversation(answer, outcome) if answer and answer.turns else {}),
    }


def _conversation(answer: Answer, outcome: Outcome) -> dict[str, Any]:
    turns = [
        {"query": turn.turns[-1].query, "output": turn.text, "tool_calls": as_json(calls_made(turn))}
        for turn in answer.each_turn()
    ]
    is_cut_short = any(turn.limit for turn in answer.turns)
    return {"turns": turns, "failed_turn": outcome.failed_turn, "cut_short": is_cut_short}
