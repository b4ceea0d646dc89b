"""The words at fault and the repair, in sentences."""

from functools import singledispatch

from promptreg_action.phrase import Phrase, Quoted, count, listed
from promptreg_action.report.headlines import falls, headline
from promptreg_action.report.model import BlamedWords, Culprit, Repair, SuiteReport
from promptreg_action.text import clip
from promptreg_action.verdict.decision import Decision

WORDS_LENGTH = 160


def blame_lines(suite: SuiteReport) -> list[Phrase]:
    if suite.blame is None:
        return []
    blame = suite.blame
    lines = [*map(accusation, blame.culprits), *blame.remarks]
    if blame.repair:
        lines.append(_repair(suite, blame.repair))
    if blame.stopped_by:
        untried = ", before a repair was tried" if blame.culprits and not blame.repair else ""
        lines.append(Phrase(f"The search stopped at {blame.stopped_by}{untried}."))
    return lines


def accusation(culprit: Culprit) -> Phrase:
    line = Phrase(
        f"{{}}: {{}}, {{}} of {{}} pass{'es' if culprit.tried == 1 else ''} again.",
        culprit.category,
        listed(list(map(_undoing, culprit.words))),
        culprit.fixed,
        count(culprit.tried, "broken case"),
    )
    if culprit.turn:
        line = Phrase("{} The harm shows first in turn {}.", line, culprit.turn)
    if culprit.partners:
        template = "{} It does harm only with another edit: they also pass {}."
        return Phrase(template, line, listed(list(map(_undoing, culprit.partners))))
    return line


def _undoing(words: BlamedWords) -> Phrase:
    old, new = (Quoted(clip(text, WORDS_LENGTH)) for text in (words.old, words.new))
    place = Phrase("line {} of {}", words.line, words.path)
    if not (words.old or words.new):
        return Phrase("with {} as it was", words.path)
    if words.old and words.new:
        return Phrase("with {} changed back to {} on {}", new, old, place)
    return (
        Phrase("without {} on {}", new, place) if words.new else Phrase("with {} put back at {}", old, place)
    )


def _repair(suite: SuiteReport, repair: Repair) -> Phrase:
    repaired = repair.suite.decision
    assert repaired
    if repair.patch is None:
        if causes := [score for score in repaired.scores if score.blocks and not score.mark]:
            fall = falls(repaired, causes)
            return Phrase("Undoing only that is no repair: on the whole golden set, {}.", fall)
        if repair.suite.verdict.exit_code == 1:
            return Phrase("Undoing only that is no repair. {}", headline(repair.suite))
        return Phrase("Undoing only that gave no verdict. {}", headline(repair.suite))
    if repair.undoes_everything:
        return Phrase("That is the whole edit, so the repair is to withdraw it.")
    same_kind = next((each for each in suite.decisions if type(each) is type(repaired)), repaired)
    return passing_repair(repaired, same_kind, repair.suite)


@singledispatch
def passing_repair(repaired: Decision, blocked: Decision, report: SuiteReport) -> Phrase:
    was, now = blocked.overall, repaired.overall
    kept = sum(old.fixed and new.after == "pass" for old, new in zip(was.results, now.results, strict=True))
    parts = [
        Phrase(
            "Undoing only that passes the gate: {} of {} cases then pass ({} before the edit, {} with it).",
            now.candidate,
            now.total,
            was.baseline or 0,
            was.candidate,
        )
    ]
    if was.fixed:
        parts.append(Phrase("It keeps {} of the {} that the edit fixed.", kept, count(was.fixed, "case")))
    moved = [s for s in repaired.categories if s.fixed or s.broken]
    if moved:
        scores = (
            Phrase("{} {}/{} to {}/{}", s.name, s.baseline or 0, s.total, s.candidate, s.total) for s in moved
        )
        parts.append(Phrase("Against the baseline: {}.", listed(list(scores))))
    pairs = [
        (old, new)
        for old, new in zip(blocked.results, repaired.results, strict=True)
        if new.broke and not new.is_flaky
    ]
    for claim, is_new in (
        ("It breaks {}, which passed with the whole edit.", True),
        ("It leaves {} broken.", False),
    ):
        if cases := [
            Phrase("{} ({})", new.case.name, new.case.category)
            for old, new in pairs
            if (old.after == "pass") is is_new
        ]:
            parts.append(Phrase(claim, listed(cases)))
    return Phrase.join(" ", parts)
