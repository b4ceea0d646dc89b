"""A comparison says what each side is sent. Whatever is wrong with the input shows here, before any call."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product, zip_longest

from promptreg_action.checks.cases import Case
from promptreg_action.comparison.baselines import Baseline
from promptreg_action.comparison.sides import Side, earlier_side
from promptreg_action.engine.file_record import FileRecord
from promptreg_action.engine.jobs import Responder
from promptreg_action.engine.judge import Judge
from promptreg_action.engine.traces.redaction import Redactor
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, listed
from promptreg_action.providers.dotenv_files import known_secrets
from promptreg_action.report.model import SuiteReport
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.config import Suite
from promptreg_action.suite.files import decode
from promptreg_action.suite.judged_cases import check_judged_cases
from promptreg_action.suite.pins import Pin
from promptreg_action.suite.policy import checked_policy
from promptreg_action.suite.prompts.unsent import same_request_for_all, unfilled
from promptreg_action.verdict.acceptance import Acceptance
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.stopping import LARGE_ENOUGH
from promptreg_action.verdict.verdicts import Verdict

MOST_FILES_COMPARED = 50
LARGEST_FILE_SHOWN = 300_000


@dataclass(frozen=True)
class Comparison:
    """A comparison holds two sides of one suite, their cases and the policy that judges them."""

    suite: Suite
    policy: Policy
    reference: Variant  # the source of the cases and check functions; in a check, the candidate
    candidate: Side
    baseline: Side | None = None
    baseline_error: UserError | None = None  # the baseline cannot run, so only its cached answers count
    is_adopted: bool = False  # the baseline's prompt is older than the suite
    judge: Judge | None = None  # one for both sides
    user: Responder | None = None  # so is the simulated user
    was_strict_json: bool = True
    notes: tuple[Phrase, ...] = ()
    acceptances: tuple[Acceptance, ...] = ()
    pin: Pin | None = None
    loosenings: tuple[Phrase, ...] = ()
    precaution: str | None = None  # the file that made it run, though the code is not known to read it
    loosenings_wait: bool = False  # for the next change; the policy and the cases are then the stricter ones
    not_run: Sequence[Case] = ()  # left out by early stopping

    @cached_property
    def cases(self) -> Sequence[Case]:
        return [task.case for task in self.candidate.tasks]

    @property
    def variants(self) -> list[Variant]:
        return [side.variant for side in (self.candidate, self.baseline) if side]

    @cached_property
    def is_deterministic(self) -> bool:
        """Say whether every model always answers the same. A check function may call one that does not."""
        has_functions = any(case.functions for case in self.cases)
        judges = [self.judge.provider] if self.judge and self.is_judged else []
        users = [self.user.answerer] if self.user and self.has_a_simulated_user else []
        answerers = [*(variant.answerer for variant in self.variants), *judges, *users]
        return not has_functions and all(each.is_deterministic for each in answerers)

    @cached_property
    def is_judged(self) -> bool:
        earlier = (task.earlier for task in (self.baseline.tasks if self.baseline else ()) if task.earlier)
        return bool(self.policy.no_worse) or any(case.judged_checks for case in (*self.cases, *earlier))

    @cached_property
    def has_a_simulated_user(self) -> bool:
        return any(case.script and case.script.goal for case in self.cases)

    @property
    def compares_answers(self) -> bool:
        return bool(self.policy.no_worse and (self.baseline or self.baseline_error))

    def judges_error(self, error: UserError) -> UserError:
        if self.judge is self.reference.judge:
            return error
        remedy = (
            f"{error.remedy} This is the judge from before the change, which grades any change that edits "
            "both the judge and the prompt. To replace the judge, do so in a commit of its own."
        )
        return type(error)(error.problem, remedy, error.place)

    @property
    def repeat(self) -> int:
        return 1 if self.is_deterministic else self.policy.repeat

    def saving_advice(self) -> Phrase | None:
        name, size = Counter(case.category for case in self.cases).most_common(1)[0]
        if self.policy.early_stopping or self.policy.block_untested or size < LARGE_ENOUGH:
            return None
        return Phrase("{} has {} cases, so `early_stopping: true` would save many calls", name, size)

    def only(self, indexes: Sequence[int]) -> "Comparison":
        """Narrow it to some of its cases."""
        candidate, *baseline = (
            side._replace(tasks=[side.tasks[n] for n in indexes])
            for side in (self.candidate, self.baseline)
            if side
        )
        not_run = [self.cases[n] for n in sorted(set(range(len(self.cases))).difference(indexes))]
        return replace(self, candidate=candidate, baseline=next(iter(baseline), None), not_run=not_run)

    def against(self, baseline: Baseline | None, record: FileRecord) -> "Comparison":
        """Add the baseline.

        Raises UserError if either side could run a function that the other has a stub for.
        """
        variant, error, is_adopted = baseline or (None, None, False)
        later = self.candidate.variant
        if stubs := {**(variant.stubs if variant else {}), **later.stubs, **self.reference.stubs}:
            if (stubbed := later.with_stubs(stubs)) is not later:
                return replace(self, candidate=Side.of(stubbed, self.cases)).against(baseline, record)
            sides = [later, variant := variant.with_stubs(stubs)] if variant else [later]
            for own, other in product(sides, [*sides, self.reference]):
                own.check_stubs_against(other)
        try:
            side = earlier_side(variant, self.candidate, self.reference, record) if variant else None
        except UserError as unloadable:
            side, error = None, unloadable
        if side and not error:
            error = _shared_packages(side.variant, self.candidate.variant)
        return replace(self, baseline=side, baseline_error=error, is_adopted=is_adopted)

    @cached_property
    def files_in_scope(self) -> list[str]:
        """List the files that differ between the sides, and that their code may read."""
        if not (self.baseline and self.candidate.variant.runs_code):
            return []
        new, old = self.variants
        scopes = {variant.scope for variant in (new, old) if variant.runs_code}
        return sorted({path for scope in scopes for path in scope.changed(old.snapshot, new.snapshot)})

    def sides_are_alike(self, record: FileRecord) -> bool:
        """Say whether the same request would meet the same model and the same code on both."""
        return bool(self.baseline) and record.are_alike(*(variant.responder for variant in self.variants))

    def sends_the_same(self, record: FileRecord) -> bool:
        """Say whether the change makes no difference to any answer."""
        is_tied = self.baseline and all(task.is_tied for task in self.baseline.tasks)
        return bool(is_tied) and self.sides_are_alike(record)

    @cached_property
    def redactor(self) -> Redactor:
        """Redact by both sides' rules, so that a change cannot lift one."""
        variants = [each for variant in self.variants for each in (variant, variant.host) if each]
        settings, repo = [variant.settings for variant in variants], self.reference.snapshot.repo
        responders = [*(each.responder for each in (*variants, self.judge) if each), self.user]
        answerers = (each.answerer for each in responders if each)
        return Redactor(
            [*known_secrets(repo), *(secret for each in answerers for secret in each.secrets())],
            (pattern for each in settings for pattern in each.redact.patterns),
            (name for each in settings for name in each.redact.fields),
        )

    def edited_place(self) -> tuple[str, int]:
        """Find the first line that differs from the baseline's: in the prompt's file, or else in the code."""
        candidate, paths = self.candidate.variant, [each.prompt_path for each in self.variants]
        if not candidate.sources and self.files_in_scope:
            named = candidate.answerer.named_files()
            paths = [min(self.files_in_scope, key=lambda path: path not in named)] * 2
        texts = [b"".splitlines()] * 2
        with suppress(UserError):
            texts = [
                (v.snapshot.read(p) or b"").splitlines() for v, p in zip(self.variants, paths, strict=True)
            ]
        differing = (number for number, lines in enumerate(zip_longest(*texts), 1) if lines[0] != lines[-1])
        return paths[0], max(1, min(next(differing, 1), len(texts[0])))

    def edited_files(self) -> list[tuple[str, str, str]]:
        """Give the texts that differ between the sides and shape the answers, without their secrets."""
        if not self.baseline:
            return []
        new, old = self.variants
        others = sorted({*new.files.opened, *old.files.opened, *self.files_in_scope} - {old.prompt_path})
        paths = dict.fromkeys([new.prompt_path, *others, new.origin.config_path])
        found: list[tuple[str, str, str]] = []
        for path in islice(paths, MOST_FILES_COMPARED):
            sides = (old.snapshot, old.prompt_path if path == new.prompt_path else path), (new.snapshot, path)
            with suppress(UserError):  # too large, or not text
                if len({snapshot.fingerprint(own) for snapshot, own in sides}) > 1:
                    before, after = (
                        decode(files.read(own, LARGEST_FILE_SHOWN) or b"", own) for files, own in sides
                    )
                    found.append((path, self.redactor.text(before), self.redactor.text(after)))
        return found

    def not_evaluated(self, reason: UserError) -> SuiteReport:
        path = self.candidate.variant.prompt_path
        return SuiteReport(self.suite.name, Verdict.INCONCLUSIVE, prompt_path=path, not_evaluated=reason)

    def close(self) -> None:
        for variant in (self.reference, *self.variants):
            variant.close()
        if self.judge:
            self.judge.provider.close()
        if self.user:
            self.user.answerer.close()


def _shared_packages(earlier: Variant, later: Variant) -> UserError | None:
    if earlier.host or earlier.model.setup or not (paths := earlier.answerer.dependency_files()):
        return None
    from promptreg_action.subjects.shared_code import shared_packages_problem

    return shared_packages_problem(earlier.snapshot, later.snapshot, paths)


def unsent_inputs(variant: Variant) -> list[Phrase]:
    if variant.answerer.runs_repository_code:  # which gets the variables themselves
        return []
    cases, passages = variant.golden.cases, variant.prompt.passages
    placeholders = unfilled(passages, cases[0], variant.request(cases[0]))
    notes = [Phrase("{}: {}", str(place), advice) for place, is_sure, advice in placeholders if is_sure]
    return [*filter(None, [same_request_for_all(cases, variant.request)]), *notes]


def without_baseline(suite: Suite, variant: Variant) -> Comparison:
    """Load a suite's candidate alone. Raises UserError if the prompt, a case or the policy is wrong."""
    _ = variant.prompt  # first, so that a wrong path is reported before anything about the cases
    side, notes = Side.of(variant, variant.golden.cases), list(variant.golden.warnings)
    if not (variant.builders and variant.snapshot.is_untrusted):
        for error in filter(None, (task.error for task in side.tasks)):
            raise error
        notes += unsent_inputs(variant)
    unmatched = (pattern for pattern in variant.responder.watch if not variant.snapshot.match(pattern))
    notes += [Phrase("{} under watch matches no file that git sees.", pattern) for pattern in unmatched]
    if unused := [key for key in variant.subject.unused_settings() if key in suite.settings.model_fields_set]:
        notes.append(
            Phrase("This kind of suite has no use for {}, so that setting has no effect.", listed(unused))
        )
    if variant.builders.varies:
        notes.append(Phrase("The prompt comes out differently each time, so no answer can be cached."))
    if (named := variant.prompt.hints.name) and not named.endswith(variant.model.name):
        notes.append(Phrase("The config's model is used, and not {}, which the prompt's file names.", named))
    variant.subject.check_stubs(variant, variant.golden.cases)
    check_judged_cases(suite, variant.golden.cases)
    _ = variant.judge and variant.judge.prompts
    policy = checked_policy(suite, variant.golden.cases)
    return Comparison(
        suite, policy, variant, side, judge=variant.judge, user=variant.user, notes=tuple(notes)
    )
