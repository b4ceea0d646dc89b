"""The lists that every view shows below a suite's table."""

from functools import singledispatch

from promptreg_action.phrase import Phrase, listed
from promptreg_action.report import evidence
from promptreg_action.report.blame import blame_lines
from promptreg_action.report.coverage import changed_sections
from promptreg_action.report.model import Edit, PolicyChange, SuiteReport
from promptreg_action.report.traces import sent_lines
from promptreg_action.text import clip
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.findings import Section
from promptreg_action.verdict.scores import Score
from promptreg_action.verdict.verdicts import Verdict

QUERY_LENGTH = 100


def sections(suite: SuiteReport) -> list[Section]:
    when = ", which takes effect from the next change" if suite.loosenings_wait else ""
    looser = [line for line in suite.loosenings if not isinstance(line, PolicyChange)]
    waiting = [line for line in suite.loosenings if line not in looser and suite.loosenings_wait]
    found = [
        *(section for each in suite.findings if each.leads for section in each.sections),
        Section("Accepted", _accepted(suite)),
        Section("What broke it", blame_lines(suite), suite.patch_to_show),
        Section("How sure this is", _conclusions(suite)),
        Section(
            "Changes in what the model was sent",
            _sent(suite),
            is_detail=bool(suite.blame and suite.blame.culprits),
        ),
        Section("Does the drop reproduce on these cases?", _explained(suite, general=False), is_detail=True),
        Section(
            "Are there enough cases to generalise from?", _explained(suite, general=True), is_detail=True
        ),
        *(section for each in suite.findings if not each.leads for section in each.sections),
        *(Section(*each) for each in changed_sections(suite.changed_instructions)),
        Section(f"Looser policy{when}", looser),
        Section(f"Changed policy{when}", waiting),
        Section("Disputed cases, left out of the verdict", _disputed(suite), is_detail=True),
        Section("Cases that this change edits", list(map(_edit, sorted(suite.edits, key=_is_harmless)))),
    ]
    return [section for section in found if section.lines]


def estimates(suite: SuiteReport) -> list[Phrase]:
    """Say how sure each drop is, for a view with room for nothing else."""
    return _explained(suite, general=False) if not suite.is_deterministic else []


def _sent(suite: SuiteReport) -> list[Phrase]:
    if not (suite.decision and suite.decision.overall.baseline is not None):
        return []
    return sent_lines(suite.decision)


def _accepted(suite: SuiteReport) -> list[Phrase]:
    if suite.decision is None:
        return []
    lines = [
        Phrase(
            "{} (for {})",
            each.reason,
            listed(
                [
                    *sorted(name.id for name in each.lost | each.unanswered),
                    *each.increases,
                    *each.instructions,
                ]
                or ["no case"]
            ),
        )
        for each in suite.acceptances
    ]
    if lines and suite.verdict is not Verdict.ACCEPTED and suite.decision.not_accepted:
        lines.append(Phrase("Not covered: {}.", listed([t.case.name for t in suite.decision.not_accepted])))
    return lines


@singledispatch
def conclusion_for(decision: Decision, score: Score, is_deterministic: bool) -> str:
    return evidence.conclusion(score, is_deterministic=is_deterministic)


@singledispatch
def resampled_scores(decision: Decision) -> list[Score]:
    return evidence.scores_to_explain(decision)


def _conclusions(suite: SuiteReport) -> list[Phrase]:
    """Categories with the same conclusion share a line."""
    names: dict[str, list[str]] = {}
    for decision in suite.decisions:
        for score in evidence.scores_to_explain(decision):
            line = conclusion_for(decision, score, suite.is_deterministic)
            names.setdefault(line, []).append(score.name)
    return [Phrase(f"{{}}{', each' * bool(own[1:])}: {line}", listed(own, 3)) for line, own in names.items()]


def _explained(suite: SuiteReport, *, general: bool) -> list[Phrase]:
    scores = [score for each in suite.decisions for score in resampled_scores(each)]
    if general:
        fell = (score for score in scores if score.status in ("regressed", "below_floor", "unconfirmed"))
        return [Phrase("{}: {}", score.name, evidence.in_general(score)) for score in fell]
    return [
        Phrase("{}: {}", score.name, evidence.on_these_cases(score, is_deterministic=suite.is_deterministic))
        for score in scores
    ]


def _disputed(suite: SuiteReport) -> list[Phrase]:
    verbs = {"pass": "passes", "fail": "fails", "error": "has no answer"}
    return [
        Phrase(f"{{}} {verbs[result.after]}: {{}}", result.case.name, result.case.disputed)
        for result in (suite.decision.overall.results if suite.decision else [])
        if result.case.disputed
    ]


def _is_harmless(edit: Edit) -> bool:
    return edit.by_earlier_expectation.status == edit.result.after


def _edit(edit: Edit) -> Phrase:
    case, then = edit.result.case, edit.by_earlier_expectation
    now = "passes" if edit.result.after == "pass" else "fails"
    if (edit.earlier.checks, edit.earlier.settings) == (case.checks, case.settings):
        return Phrase(f"{{}} {now}; its query was {{}}.", case.name, clip(edit.earlier.query, QUERY_LENGTH))
    if then.status != "fail":
        result = "it would pass" if then.status == "pass" else "it cannot be checked"
        return Phrase(f"{{}} {now}; by its old expectation {result}.", case.name)
    return Phrase(
        f"{{}} {now}; by its old expectation it would fail ({{}}).", case.name, then.failed[0].reason
    )
