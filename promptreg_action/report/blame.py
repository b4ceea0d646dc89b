"""The words at fault and the repair, in sentences."""

from promptreg_action.phrase import Phrase, Quoted, count, listed
from promptreg_action.report.headlines import falls, headline
from promptreg_action.report.model import BlamedWords, Culprit, Repair, SuiteReport
from promptreg_action.text import clip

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
    blocked, repaired = suite.decision, repair.suite.decision
    assert blocked and repaired
    if repair.patch is None:
        if causes := [score for score in repaired.scores if score.blocks]:
            fall = falls(causes, by_preference=repaired.is_by_preference)
            return Phrase("Undoing only that is no repair: on the whole golden set, {}.", fall)
        if repair.suite.verdict.exit_code == 1:
            return Phrase("Undoing only that is no repair. {}", headline(repair.suite))
        return Phrase("Undoing only that gave no verdict. {}", headline(repair.suite))
    if repair.undoes_everything:
        return Phrase("That is the whole edit, so the repair is to withdraw it.")
    if blocked.is_by_preference or repaired.is_by_preference:
        return Phrase("Undoing only that passes the gate. {}", headline(repair.suite))
    was, now = blocked.overall, repaired.overall
    kept = sum(old.fixed and new.after == "pass" for old, new in zip(was.results, now.results, strict=True))
    return Phrase(
        "Undoing only that passes the gate: {} of {} cases then pass ({} before the edit, {} with it){}.",
        now.candidate,
        now.total,
        was.baseline or 0,
        was.candidate,
        Phrase(". It keeps {} of the {} that the edit fixed", kept, count(was.fixed, "case"))
        if was.fixed
        else Phrase(""),
    )
