"""`no_worse`: the judge must not prefer the old answers more often than the threshold and chance allow."""

from collections.abc import Iterator, Sequence

from promptreg_action.checks.judged import shown_to_a_judge
from promptreg_action.comparison.bases import PREFERENCE
from promptreg_action.comparison.measurements import Measurements, Request
from promptreg_action.comparison.rules.categories import excuse_for
from promptreg_action.comparison.rules.judge_slips import MEASURE_THE_JUDGE
from promptreg_action.phrase import Phrase, Quoted, count
from promptreg_action.report.preferences import chance_lines, preferences_as_json
from promptreg_action.text import clip
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.evidence import MoreSamples
from promptreg_action.verdict.findings import Excuse, Finding, Section, note
from promptreg_action.verdict.preferences import decide_preferences
from promptreg_action.verdict.verdicts import Verdict

NEARLY_ALL = 0.8
_STRONGER_JUDGE = Phrase("Use a stronger model as the judge.")


def weigh(measured: Measurements) -> Sequence[Finding] | Request:
    if not measured.policy.no_worse:
        return []
    if not measured.has_baseline:
        return [
            note(
                Phrase(
                    "no_worse compared nothing, since there is no baseline yet. It will from the next change."
                )
            )
        ]
    decision = decide_preferences(
        measured.results(PREFERENCE),
        measured.policy,
        measured.comparison.acceptances,
        optional_samples=measured.optional_samples and not measured.is_blocked,
    )
    if isinstance(decision, MoreSamples):
        return measured.request(decision, PREFERENCE)
    scores = Finding(
        decision.verdict,
        excuse=_excuse(decision),
        is_excused=bool(decision.acceptances),
        decision=decision,
        basis=PREFERENCE.name,
        sections=[Section("Are the losses more than chance?", chance_lines(decision), is_detail=True)],
        fields={"no_worse": preferences_as_json(decision)},
        rests_on=[result for score in decision.scores if score.blocks for result in score.counted],
    )
    return [scores, *_blind_judge(measured), *_one_answer_to_everything(measured)]


def _excuse(decision: Decision) -> Excuse:
    """Every sample counts here, and not the first alone."""
    if not decision.verdict.exit_code:
        return Excuse()
    excuse, counted = excuse_for(decision), (r for r in decision.results if decision.policy.counts(r.case))
    ever_worse = (result for result in counted if any(each.status == "fail" for each in result.candidate))
    return excuse._replace(lost=[*excuse.lost, *ever_worse])


def _blind_judge(measured: Measurements) -> Iterator[Finding]:
    """A judge that prefers neither answer may be right, or may not be reading. A control tells which."""
    preferences = measured.samples.plan.preferences
    first = [choices for (_, sample), choices in preferences.choices.items() if sample == 0]
    by_place, with_ties = sum(a == b != "tie" for a, b in first), sum("tie" in each for each in first)
    comparisons = count(len(first), "comparison")
    habit = Phrase(
        "In {} of {}, the judge chose the answer in the same place whichever was shown there",
        by_place,
        comparisons,
    )
    if first and by_place + with_ties >= NEARLY_ALL * len(first) and preferences.fails_the_control():
        if with_ties > by_place:
            template = (
                "The judge called {} of {} a tie, and could not tell a real answer from nonsense either"
            )
            habit = Phrase(template, with_ties, comparisons)
        yield Finding(
            Verdict.INCONCLUSIVE, Phrase("{}, so no_worse measured nothing.", habit), _STRONGER_JUDGE
        )
    elif 2 * by_place > len(first):
        yield Finding(Verdict.PASS, Phrase("{}. Those count as ties.", habit), MEASURE_THE_JUDGE)


def _one_answer_to_everything(measured: Measurements) -> Iterator[Finding]:
    if any(case.checks for case in measured.comparison.cases):
        return
    answered = [(r.case, answer) for r in measured.results() if (answer := r.candidate[0].answer)]
    texts = {shown_to_a_judge(answer) for _, answer in answered}
    inputs = {repr([case.variables, case.history]) for case, _ in answered if not case.perturbed_from}
    if len(texts) == 1 < len(inputs):
        template = "All {} queries got one and the same answer, {}, so no_worse measured nothing."
        summary = Phrase(template, len(inputs), Quoted(clip(texts.pop(), 100)))
        yield Finding(Verdict.WARNING, summary, Phrase("Find out why, or give some cases a check."))
