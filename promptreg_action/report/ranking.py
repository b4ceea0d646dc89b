"""Says which of the versions in a comparison is best."""

from collections.abc import Sequence

from promptreg_action.phrase import Phrase, listed
from promptreg_action.report.model import Report
from promptreg_action.verdict.verdicts import Verdict


def _leaders(reports: Sequence[Report], index: int) -> list[Report]:
    """Only a gain that held up counts, so chance alone does not pick a winner."""
    gains = [
        (decision.overall.change, report)
        for report in reports
        if report.suites[index].verdict is Verdict.IMPROVED and (decision := report.suites[index].decision)
    ]
    return [report for gain, report in gains if gain == max(each for each, _ in gains)]


def best_version(reports: Sequence[Report], index: int) -> Report | None:
    """Pick the version with the largest gain. Returns None if none improves on the first."""
    return next(iter(_leaders(reports, index)), None)


def conclusion(reports: Sequence[Report], index: int) -> Phrase:
    first, verdicts = reports[0].baseline.label, [report.suites[index].verdict for report in reports]
    if leaders := [report.candidate.label for report in _leaders(reports, index)]:
        if verdicts.count(Verdict.IMPROVED) == 1:
            line = Phrase(
                "Best: {}, the only version that improves on {} with no regression.", leaders[0], first
            )
        else:
            line = Phrase("Best: {}, with the largest gain on {} and no regression.", listed(leaders), first)
    elif all(verdict.exit_code == 1 for verdict in verdicts):
        line = Phrase("Best: {}. Every other version regresses against it.", first)
    else:
        line = Phrase("No version was shown to improve on {} without a regression.", first)
    unknown = [r.candidate.label for r, v in zip(reports, verdicts, strict=True) if v is Verdict.INCONCLUSIVE]
    return Phrase("{} There is no verdict on {}.", line, listed(unknown)) if unknown else line
