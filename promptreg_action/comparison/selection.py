"""Works out which suites a change touches, and makes the comparison for each."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from promptreg_action.change.change import Change
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.comparison.baselines import Baseline, earlier_suites, find_baseline
from promptreg_action.comparison.comparisons import Comparison, without_baseline
from promptreg_action.comparison.confinement import confined, trusted_variant
from promptreg_action.comparison.pinning import with_earlier_pin
from promptreg_action.comparison.relevance import is_touched
from promptreg_action.comparison.sides import Side, earlier_cases
from promptreg_action.comparison.stricter_cases import stricter_cases
from promptreg_action.comparison.stricter_policy import stricter_policy
from promptreg_action.engine.file_record import FileRecord
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, listed
from promptreg_action.report.model import PolicyChange, SuiteReport
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.acceptances import new_acceptances
from promptreg_action.suite.config import Origin, Suite, choose_suites, load_suite, load_suites
from promptreg_action.suite.pins import read_pin
from promptreg_action.suite.policy import policy_of
from promptreg_action.suite.prompts.sources import first_path
from promptreg_action.verdict.acceptance import Acceptance
from promptreg_action.verdict.verdicts import Verdict


class ChangedSuites:
    """This holds a change's suites, as they are after it and as they were before."""

    def __init__(
        self, change: Change, config_path: str, record: FileRecord, trusted: Snapshot | None = None
    ) -> None:
        """With `trusted`, only that revision's model settings and code are ever run."""
        if trusted:
            change = Change(
                replace(change.baseline, is_untrusted=True), replace(change.candidate, is_untrusted=True)
            )
        self.change, self.config_path, self.record, self.trusted = change, config_path, record, trusted
        is_removed = not change.candidate.exists(config_path) and change.baseline.exists(config_path)
        self.suites = {} if is_removed else load_suites(change.candidate, config_path)
        self._carried_on: set[str] = set()  # the earlier names of suites that have a baseline

    @cached_property
    def earlier(self) -> dict[str, Origin]:
        try:
            return earlier_suites(self.change, self.config_path)
        except UserError:
            return {}

    def candidates(self, only: list[str]) -> list[Comparison]:
        """Load the chosen suites, with no baseline yet."""
        return [self._candidate(suite, self.change.candidate) for suite in choose_suites(self.suites, only)]

    def _candidate(self, suite: Suite, snapshot: Snapshot, prompt_file: str | None = None) -> Comparison:
        host = trusted_variant(self.trusted, suite.origin) if self.trusted else None
        suite = replace(suite, settings=confined(suite.settings, host)) if host else suite
        return without_baseline(
            suite, Variant(snapshot, suite.origin, suite.settings, prompt_file, host=host)
        )

    def touches(self, candidate: Comparison) -> bool:
        return is_touched(candidate.reference, self.change, self.record)

    def compared(self, alone: Comparison, baseline: Baseline | None = None) -> Comparison:
        """Give the suite its baseline, and the stricter policy if the model is sent anything different."""
        candidate = alone.reference
        baseline = baseline or find_baseline(self.change, candidate, self.suites)
        acceptances = tuple(each for each in self._acceptances if each.suite == alone.suite.name)
        alone = replace(alone, acceptances=acceptances, pin=read_pin(candidate.snapshot, candidate.origin))
        if not (baseline and baseline.variant):
            return alone.against(baseline, self.record)
        earlier, host = baseline.variant, candidate.host
        earlier = replace(earlier, host=host, settings=confined(earlier.settings, host)) if host else earlier
        if baseline.is_adopted:
            return alone.against(baseline._replace(variant=earlier), self.record)
        self._carried_on.add(earlier.origin.name)
        alone = replace(alone, notes=(*_changes_to_stubs(earlier, candidate), *alone.notes))
        alone, earlier = _watching_the_same(alone, earlier)
        baseline = baseline._replace(variant=earlier)
        stricter = with_earlier_pin(_held_to_earlier_policy(alone, earlier), earlier)
        stricter = stricter.against(baseline, self.record)
        stricter = _with_earlier_user(
            _with_earlier_judge(stricter, earlier, self.record), earlier, self.record
        )
        if not stricter.sends_the_same(self.record):
            return replace(stricter, loosenings_wait=True)
        alone = replace(alone, loosenings=stricter.loosenings, was_strict_json=stricter.was_strict_json)
        return alone.against(baseline, self.record)

    @cached_property
    def _acceptances(self) -> list[Acceptance]:
        return new_acceptances(self.change, self.config_path, {*self.suites, *self.earlier})

    def removed(self) -> list[Comparison | SuiteReport]:
        """Call it last: a suite that was renamed is known once its successor has been compared."""
        gone = [
            origin for name, origin in self.earlier.items() if name not in {*self.suites, *self._carried_on}
        ]
        return [self._last_run(origin) or SuiteReport(origin.name, Verdict.WARNING) for origin in gone]

    def _last_run(self, origin: Origin) -> Comparison | SuiteReport | None:
        """A removed suite still judges an edit to its prompt that comes in the same change."""
        path, suite = self.change.path_after(first := first_path(origin) or ""), None
        with suppress(UserError):
            suite = load_suite(origin)
        if suite is None or (path is None and first != origin.config_path):
            return None
        path, earlier = path or first, Variant(self.change.baseline, origin, suite.settings)
        try:
            alone = self._candidate(suite, self._with_the_suite_restored(earlier), path)
        except UserError as error:
            problem = f"the suite was removed, and cannot check the edit that came with that ({error})"
            reason = UserError(problem, "Remove the suite in a change of its own.")
            report = SuiteReport(origin.name, Verdict.INCONCLUSIVE, prompt_path=path, not_evaluated=reason)
            return None if self.change.keeps(path) else report
        alone = replace(alone, loosenings=(Phrase("The suite was removed."),))
        comparison = self.compared(alone, Baseline(earlier))
        return comparison if comparison.loosenings_wait else None

    def _with_the_suite_restored(self, earlier: Variant) -> Snapshot:
        """Put back what the change deleted. If the code is still there, its deleted files are an edit."""
        old, new, entries = self.change.baseline, self.change.candidate, earlier.subject.entry_files()
        restored = new.with_additions_of(old)
        if not (entries and all(map(new.exists, entries))):
            return restored
        functions = (earlier.function(name).answerer.named_files() for name in earlier.function_names)
        own = earlier.case_files.opened.union(*functions, earlier.judge.files.opened if earlier.judge else ())
        deleted = (
            path for path in earlier.scope.changed(old, new) if path not in new.entries and path not in own
        )
        return replace(restored, entries=restored.entries.updated(dict.fromkeys(deleted)))


def _changes_to_stubs(earlier: Variant, later: Variant) -> Iterator[Phrase]:
    old, new = earlier.settings.stubs or {}, later.settings.stubs or {}
    if added := [name for name in new if name not in old]:
        template = "A stub was added for {}. That loosens the gate, but for safety it applies at once."
        yield Phrase(template, listed(added))
    if removed := [name for name in old if name not in new]:
        yield Phrase(
            "The stub for {} was removed. For safety, it still applies to this change.", listed(removed)
        )


def _watching_the_same(alone: Comparison, earlier: Variant) -> tuple[Comparison, Variant]:
    """Both sides watch what either does, so a change to the list alone sends nothing different."""
    candidate, match = alone.reference, alone.reference.snapshot.match
    covered = {path for pattern in candidate.watch for path in match(pattern)}
    if narrowed := [pattern for pattern in earlier.watch if not covered.issuperset(match(pattern))]:
        alone = replace(
            alone, loosenings=(*alone.loosenings, Phrase("No longer watched: {}.", listed(narrowed)))
        )
    if ignored := [
        pattern for pattern in candidate.settings.ignore if pattern not in earlier.settings.ignore
    ]:
        alone = replace(alone, loosenings=(*alone.loosenings, Phrase("Now ignored: {}.", listed(ignored))))
    both = tuple(sorted({*earlier.watch, *candidate.watch}))
    if set(both) != set(candidate.watch):
        alone = replace(alone, candidate=Side.of(replace(candidate, watched=both), alone.cases))
    return alone, replace(earlier, watched=both)


def _with_earlier_judge(comparison: Comparison, earlier: Variant, record: FileRecord) -> Comparison:
    """There is no telling whether another judge is more lenient, so any change to it counts as that."""
    old, new = earlier.judge, comparison.judge
    with suppress(UserError):  # a judge that never loaded never guarded anything
        if old and comparison.is_judged and (texts := old.prompts.texts):
            if new and texts == new.prompts.texts and record.are_alike(old.responder, new.responder):
                return comparison
            loosening = PolicyChange("The judge was changed.") if new else Phrase("The judge was removed.")
            return replace(comparison, judge=old, loosenings=(*comparison.loosenings, loosening))
    return comparison


def _with_earlier_user(comparison: Comparison, earlier: Variant, record: FileRecord) -> Comparison:
    """Another simulated user may be easier to satisfy."""
    old, new = earlier.user, comparison.user
    if not (old and comparison.has_a_simulated_user) or (new and record.are_alike(old, new)):
        return comparison
    loosening = PolicyChange(f"The simulated user was {'changed' if new else 'removed'}.")
    return replace(comparison, user=old, loosenings=(*comparison.loosenings, loosening))


def _held_to_earlier_policy(alone: Comparison, earlier: Variant) -> Comparison:
    own_cases, (variant, tasks) = earlier_cases(earlier, alone.reference), alone.candidate
    pairs, old_names, loosenings = stricter_cases(alone.cases, own_cases)
    cases = [case for case, _ in pairs]
    restored = Side.of(variant, cases[len(tasks) :]).tasks
    side = Side(
        variant, [*(task._replace(case=case) for task, case in zip(tasks, cases, strict=False)), *restored]
    )
    policy = replace(alone.policy, slices=frozenset(label for case in cases for label in case.slices))
    was_strict_json = True
    with suppress(UserError):  # a policy that never loaded never guarded anything
        settings = load_suite(earlier.origin).settings
        policy, found = stricter_policy(policy_of(settings, own_cases), alone.policy, pairs, old_names)
        loosenings, was_strict_json = [*found, *loosenings], settings.strict_json
    all_loosenings = (*alone.loosenings, *loosenings)
    return replace(
        alone, policy=policy, candidate=side, loosenings=all_loosenings, was_strict_json=was_strict_json
    )
