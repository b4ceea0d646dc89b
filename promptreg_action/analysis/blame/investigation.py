"""Names the words that broke each regressed category, and tries the change without them."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from fractions import Fraction

from promptreg_action.analysis.blame.experiments import Experiments, Panel
from promptreg_action.analysis.blame.pieces import Piece
from promptreg_action.analysis.blame.repair import try_repair
from promptreg_action.analysis.blame.search import TooSpread, smallest_undoing
from promptreg_action.comparison.bases import BASES, Basis
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.samples import Samples
from promptreg_action.engine.dispatch import Stopped
from promptreg_action.phrase import Phrase
from promptreg_action.report.model import Blame, BlamedWords, BlameEffort, Culprit, SuiteReport
from promptreg_action.verdict.acceptance import unexcused
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.evidence import CLEAR_BREAK
from promptreg_action.verdict.results import CaseResult, pass_rate
from promptreg_action.verdict.scores import Score
from promptreg_action.verdict.verdicts import Verdict

LEAST_BUDGET = 30
DEEP_PASSES = 10
MOST_CASES_TRIED = 12
ATTEMPTS = 3


def investigate(
    report: SuiteReport, samples: Samples, effort: BlameEffort, evaluate: Callable[[Comparison], SuiteReport]
) -> SuiteReport:
    comparison, decision, budget = samples.comparison, report.decision, samples.plan.budget
    if comparison.baseline is None or decision is None or report.baseline_error:
        return report
    regressed = [score for score in decision.groups if score.regressed == "yes"]
    if not (groups := _groups(decision) if decision.verdict.exit_code == 1 else regressed):
        return report
    settings, blame = comparison.suite.settings, Blame()
    usual = max(LEAST_BUDGET, len(comparison.cases)) if settings.blame_calls is None else settings.blame_calls
    calls = effort.calls or (DEEP_PASSES * max(usual, LEAST_BUDGET) if effort.is_deep else usual)
    if effort.has_time_limit:
        budget.deadline = time.monotonic() + settings.blame_seconds
    try:
        with closing(comparison):
            experiments = Experiments(samples, comparison.baseline, calls, _basis(report))
            _Investigation(experiments, decision, blame).run(groups, evaluate)
    except Exception as error:  # whatever goes wrong here, the verdict stands
        blame.remarks.append(Phrase("The search for the cause failed: {}", repr(error)))
    return replace(report, blame=blame, calls=budget.calls)


def _basis(report: SuiteReport) -> Basis:
    """Find what the answers were graded by when they were found to be worse."""
    with_losses = (each for each in report.findings if each.decision or each.marks)
    return BASES[min(with_losses, key=lambda each: list(Verdict).index(each.verdict)).basis]


def _groups(decision: Decision) -> list[Score]:
    blocking = sorted((score for score in decision.groups if score.blocks), key=lambda score: score.change)
    return blocking or [decision.overall]


def _clarity(result: CaseResult) -> Fraction:
    return Fraction(pass_rate(result.baseline).least - pass_rate(result.candidate).most)


class _Investigation:
    def __init__(self, experiments: Experiments, decision: Decision, blame: Blame) -> None:
        self.experiments, self.decision, self.blame = experiments, decision, blame
        self.pieces = experiments.versions.pieces
        self.causes: dict[frozenset[Piece], Panel] = {}

    def run(self, groups: Sequence[Score], evaluate: Callable[[Comparison], SuiteReport]) -> None:
        with self._until_stopped():
            for group in groups:
                self._explain(group)
        if not self.causes:
            self.blame.remarks += (
                Phrase("The submodule {} changed, and blame does not look inside it.", path)
                for path in self.experiments.versions.submodules
            )
        if self.causes:
            with self._until_stopped():
                self.blame.repair = try_repair(
                    self.experiments, frozenset[Piece]().union(*self.causes), evaluate
                )
                for guilty, panel in self.causes.items():
                    self._find_partners(guilty, panel)
        elif self.blame.stopped_by and self._is_rewrite:
            self.blame.remarks.append(Phrase("The prompt was rewritten, which leaves little to compare."))

    @contextmanager
    def _until_stopped(self) -> Iterator[None]:
        try:
            yield
        except Stopped as stop:
            self.blame.stopped_by = str(stop)

    @property
    def _is_rewrite(self) -> bool:
        versions = self.experiments.versions
        prompt = versions.candidate.snapshot.resolve(versions.candidate.prompt_path)
        return any(change.is_rewrite for change in versions.changes if change.path == prompt)

    def _broken(self, group: Score) -> list[int]:
        """List the group's broken cases, the clearest break first."""
        index_of = {result: index for index, result in enumerate(self.decision.results)}
        results = [
            r for r in unexcused(group.counted, self.decision.acceptances) if _clarity(r) >= CLEAR_BREAK
        ]
        if group.mark and group.regressed != "yes":  # then a case that must pass is the one that blocks
            results = [result for result in results if result.case.must_pass] or results
        return [index_of[result] for result in sorted(results, key=_clarity, reverse=True)][:MOST_CASES_TRIED]

    def _explain(self, group: Score) -> None:
        if group.is_scattered:
            template = "{}: the failures are too scattered to trace to particular words."
            self.blame.remarks.append(Phrase(template, group.name))
            return
        unexplained = broken = self._broken(group)
        # What is left over needs no cause of its own if it would not have blocked.
        tolerated = (
            int(group.limits.allowed) - (group.broken - len(broken)) if group.regressed == "yes" else 0
        )
        for guilty in self.causes:
            unexplained = self._weigh(guilty, group, broken, unexplained)
        attempts = iter(range(ATTEMPTS if self.experiments.is_noisy else 1))
        attempt = next(attempts)
        try:
            while self.pieces and unexplained and (unexplained == broken or len(unexplained) > tolerated):
                panel = Panel(self.experiments, unexplained, attempt)
                found = self._search(panel)
                left = self._weigh(found, group, broken, unexplained) if found else unexplained
                if found and len(left) < len(unexplained):
                    self.causes[found] = panel
                    unexplained = left
                elif (attempt := next(attempts, -1)) < 0:
                    break
            problem = "no part of the change could be confirmed as the cause."
        except TooSpread:
            is_rewrite = self._is_rewrite
            problem = (
                "the rewrite is too total to split."
                if is_rewrite
                else "no few pieces of the change account for it."
            )
        if len(unexplained) == len(broken):
            self.blame.remarks.append(Phrase(f"{{}}: {problem}", group.name))

    def _search(self, panel: Panel) -> frozenset[Piece] | None:
        # These cases may only have had bad luck under a cause that is already known.
        if panel.is_noisy and any(panel.fixes(guilty, afresh=True) for guilty in self.causes):
            return None
        found = smallest_undoing(self.pieces, panel)
        if found and len(found) == len(self.pieces) > 1 and self._is_rewrite:
            raise TooSpread
        needs_a_control = panel.is_noisy and len(panel.cases) < 3
        if found and needs_a_control and (panel.fixes(frozenset()) or not panel.fixes(found, afresh=True)):
            return None
        return None if found in self.causes else found

    def _weigh(
        self, guilty: frozenset[Piece], group: Score, broken: list[int], unexplained: list[int]
    ) -> list[int]:
        """Try every broken case without the pieces, on samples that the search has not seen."""
        variant = self.experiments.variant(guilty, broken)
        # Outside the budget: the repair needs these same answers.
        passes = variant and self.experiments.passes(
            variant, [(index, 0) for index in broken], budgeted=False
        )
        fixed = {index for index, passed in zip(broken, passes or [], strict=False) if passed}
        if len(fixed.intersection(unexplained)) * 2 < min(len(unexplained), 3) or not unexplained:
            return unexplained
        failures = (each for index in fixed for each in self.decision.results[index].candidate)
        turns = Counter(each.failed_turn for each in failures if each.failed_turn)
        turn = next((number for number, _ in turns.most_common(1)), None)
        self.blame.culprits.append(
            Culprit(group.name, self._words(guilty), len(fixed), len(broken), turn=turn)
        )
        return [index for index in unexplained if index not in fixed]

    def _find_partners(self, guilty: frozenset[Piece], panel: Panel) -> None:
        """If the pieces do no harm on their own, look for the other edit that they need."""
        others = [piece for piece in self.pieces if piece not in guilty]
        if len(guilty) > 1 or not others or not panel.fixes(frozenset(others)):
            return
        with suppress(TooSpread):
            partners = smallest_undoing(others, panel)
            if partners and len(partners) == 1 and (not panel.is_noisy or panel.fixes(partners, afresh=True)):
                self.blame.culprits[:] = [
                    culprit._replace(partners=self._words(partners))
                    if culprit.words == self._words(guilty)
                    else culprit
                    for culprit in self.blame.culprits
                ]

    def _words(self, pieces: Iterable[Piece]) -> list[BlamedWords]:
        clean = self.experiments.comparison.redactor.text
        in_order = (piece.words for piece in sorted(pieces, key=lambda piece: piece.position))
        return [
            words._replace(old=clean(words.old), new=clean(words.new), lead=clean(words.lead))
            for words in in_order
        ]
