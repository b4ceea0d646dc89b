"""Runs cases on the candidate with some instructions removed, within a budget."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from promptreg_action.analysis.coverage.prompt_files import PromptFiles
from promptreg_action.analysis.coverage.search import Trial
from promptreg_action.checks.grading import Outcome
from promptreg_action.comparison.bases import CHECKS, PREFERENCE
from promptreg_action.comparison.samples import Samples
from promptreg_action.comparison.sides import Side
from promptreg_action.comparison.slots import Result
from promptreg_action.comparison.trials import Attempt, try_variants
from promptreg_action.engine.dispatch import Stopped
from promptreg_action.errors import UserError
from promptreg_action.records import NoAnswer
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.config import suite_origins, variant_settings
from promptreg_action.suite.prompts.instructions import Instruction, edited
from promptreg_action.suite.prompts.literals import differ_only_in_strings, is_program

# Edits that leave the meaning alone. Spaces would not do: some tokenizers drop them.
HARMLESS_SENTENCES = (
    *("Hello.", "Please read on.", "Thank you.", "Here we go."),
    *("Okay.", "Thanks in advance.", "Good day.", "One moment."),
)
FIRST_CONTROL_SAMPLE = 5000  # far from the numbers that resampling and blame use
_Edit = tuple[frozenset[int], Instruction | None, int]  # what is removed; where which harmless sentence goes


class Trials:
    """This runs and grades coverage's trials, and keeps their outcomes."""

    def __init__(self, samples: Samples, first: Sequence[Outcome], calls: int | None = None) -> None:
        """`first` holds each case's outcome with the whole prompt."""
        self.samples, self.first, self.calls_left = samples, first, calls
        answers = [outcome.answer for outcome in first]
        self.files = PromptFiles(samples.comparison.candidate, answers, samples.plan.scheduler.files)
        self.basis = PREFERENCE if samples.comparison.policy.no_worse else CHECKS
        self.seen: dict[Trial, Outcome] = {}
        self._places = cache(self._places_for_a_sentence)

    def cost(self, case: int) -> int:
        """Give the most calls that one trial should take."""
        comparison = self.samples.comparison
        grades = len(comparison.cases[case].judged_checks) + self.basis.calls_for_each_pair
        answer = self.first[case].answer
        return (self.files.variant.subject.calls_in(answer) if answer else 1) + grades

    def passes(self, trials: Sequence[Trial]) -> list[bool | None]:
        return [None if each.status == "error" else each.status == "pass" for each in self.outcomes(trials)]

    def outcomes(self, trials: Sequence[Trial]) -> list[Outcome]:
        """Cached answers count towards the budget too, so that running again goes the same way for free."""
        if self.calls_left is not None:
            self.calls_left -= sum(self.cost(trial.case) for trial in trials)
            if self.calls_left < 0:
                raise Stopped("its budget of calls")
        samples = self.samples
        slots = [(trial.case, trial.control and FIRST_CONTROL_SAMPLE + trial.control) for trial in trials]
        answers = dict(zip(slots, self._answers(trials, slots), strict=True))
        graded = samples.plan.grading.grade(answers, "candidate")
        if not self.basis.is_absolute:  # an answer fails if it is worse than the whole prompt's
            pairs = samples.plan.preferences.outcomes({s: (self.first[s[0]], graded[s]) for s in slots})
            graded = {slot: after for slot, (_, after) in pairs.items()}
        if samples.plan.budget.capped:
            raise Stopped("max_calls")
        self.seen.update(zip(trials, (graded[slot] for slot in slots), strict=True))
        return [graded[slot] for slot in slots]

    def _answers(self, trials: Sequence[Trial], slots: Sequence[tuple[int, int]]) -> list[Result]:
        samples, cases = self.samples, self.samples.comparison.cases
        edits = list(map(self._edit, trials))
        own_cases = {
            edit: [cases[t.case] for t, e in zip(trials, edits, strict=True) if e == edit] for edit in edits
        }
        variants = {edit: self._variant(edit) for edit in own_cases}
        loads = {
            edit: not any(task.error for task in Side.of(variant, own_cases[edit]).tasks)
            for edit, variant in variants.items()
            if variant
        }
        attempts = {
            slot: Attempt(variant, cases[slot[0]], slot)
            for slot, edit in zip(slots, edits, strict=True)
            if (variant := variants[edit]) and loads[edit]
        }
        answers = try_variants(samples.plan, list(attempts.values()), "removing instructions")
        results = dict(zip(attempts, answers, strict=True))
        for failure in (each for each in results.values() if isinstance(each, NoAnswer)):
            if samples.plan.scheduler.offline or failure.outage or failure.refusal:
                raise Stopped(
                    "the end of the recording" if samples.plan.scheduler.offline else "a failed call"
                )
        return [results.get(slot, NoAnswer("the prompt does not load without it")) for slot in slots]

    def _edit(self, trial: Trial) -> _Edit:
        places = self._places(trial.case) if trial.control else []
        place = places[trial.control * 3 % 8 * len(places) // 8] if places else None
        return trial.removed, place, trial.control

    def _places_for_a_sentence(self, case: int) -> list[Instruction]:
        """Find where a harmless sentence can go. In a list or an example it would not be harmless."""
        sent = [each for each in self.files.instructions if each.is_in(self.files.sent_text(case))]
        plain = [each for each in sent if not each.text.startswith("`")]
        return [each for each in plain if each.text.endswith(tuple(".?!。"))] or plain[:1]

    def _variant(self, edit: _Edit) -> Variant | None:
        (numbers, place, control), candidate = edit, self.files.variant
        removed = [self.files.instructions[number] for number in numbers]
        prefixes = {place: HARMLESS_SENTENCES[control - 1]} if place else {}
        files = {}
        for path in {each.path for each in (*removed, *prefixes)}:
            text, own = self.files.text(path), [each for each in removed if each.path == path]
            files[path] = edited(text, own, prefixes if place and place.path == path else {}).encode()
            if is_program(path) and not differ_only_in_strings(path, text.encode(), files[path]):
                return None
        host = (candidate.host or candidate) if self.files.code.isdisjoint(files) else None
        snapshot, watched = candidate.snapshot.with_overlay(files), tuple(candidate.responder.watch)
        variant = replace(candidate, snapshot=snapshot, watched=watched, host=host)
        try:
            if (config := candidate.origin.config_path) in files:  # only the suite's `vars` are sent
                edited_vars = variant_settings(suite_origins(snapshot, config)[candidate.origin.name]).vars
                variant = replace(variant, settings=variant.settings.model_copy(update={"vars": edited_vars}))
            _ = variant.prompt
            variant.check_stubs_against(candidate)
        except UserError:
            variant.builders.close()
            return None
        return variant
