"""`compare` and `history`: judge several versions on one golden set, under one policy."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from promptreg_action.analysis import history as history_tool
from promptreg_action.change.change import Change
from promptreg_action.change.snapshot import Snapshot, at_commit
from promptreg_action.commands.workspace import Workspace
from promptreg_action.comparison.baselines import Baseline, find_baseline
from promptreg_action.comparison.call_counts import forecasts
from promptreg_action.comparison.comparisons import Comparison, without_baseline
from promptreg_action.comparison.evaluation import evaluate_all
from promptreg_action.comparison.plan import Plan
from promptreg_action.comparison.sides import Side, earlier_side
from promptreg_action.errors import UserError
from promptreg_action.report.model import Forecast, History, Report, Revision
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.config import load_suites, suite_origins
from promptreg_action.suite.files import Files, read_text
from promptreg_action.suite.model_settings import ModelSettings, Prices
from promptreg_action.suite.provider_registry import HOSTED


class Versions(NamedTuple):
    """These are the versions that `compare` judges against the first."""

    baseline: Revision
    candidates: list[Revision]
    columns: list[list[Comparison]]  # for each candidate, one for each suite

    def forecasts(self, work: Workspace) -> list[Forecast]:
        return forecasts([Plan.of(each, work.scheduler) for column in self.columns for each in column])

    def reports(self, work: Workspace) -> list[Report]:
        done = iter(evaluate_all([each for column in self.columns for each in column], work.scheduler))
        return [
            Report([next(done).report for _ in column], self.baseline, candidate, notes=work.warnings())
            for candidate, column in zip(self.candidates, self.columns, strict=True)
        ]


def of_models(work: Workspace, names: Sequence[str], prices: Sequence[tuple[float, float]]) -> Versions:
    """`prices` has one entry for each model, or none."""
    suites = work.variants()
    for suite, variant in suites:
        if variant.answerer.runs_repository_code and not variant.subject.builds_its_own_requests:
            problem = f"in suite '{suite.name}', your own code chooses the model"
            raise UserError(problem, "Compare two commits instead, or choose another suite with --suite.")
    given = [Prices.model_validate({"input": read, "output": written}) for read, written in prices]
    first, *others = (
        [without_baseline(suite, _with_model(variant, name, price)) for suite, variant in suites]
        for name, price in zip_longest(names, given)
    )
    record = work.scheduler.files
    columns = [
        [new.against(Baseline(old.reference), record) for old, new in zip(first, each, strict=True)]
        for each in others
    ]
    return Versions(Revision(names[0]), list(map(Revision, names[1:])), columns)


def _with_model(variant: Variant, written: str, prices: Prices | None) -> Variant:
    """NAME keeps the suite's provider and server. PROVIDER:NAME goes to that provider's own."""
    if variant.subject.builds_its_own_requests:  # whose code picks the provider
        named = ModelSettings.model_construct(provider="openai", name=written, prices=prices)
        return replace(variant, model_override=named)
    own, (provider, _, name) = variant.settings.model, written.partition(":")
    if provider not in (*HOSTED, "local") or not name:
        provider, name = own.provider, written
    if provider != own.provider:
        params = {key: own.params[key] for key in ("temperature", "max_tokens") if key in own.params}
        own = ModelSettings.model_validate({"provider": provider, "params": params, "timeout": own.timeout})
    known = own.prices if name == variant.model.name else None
    model = own.model_copy(update={"name": name, "prices": prices or known})
    return replace(variant, settings=variant.settings.model_copy(update={"model": model}))


def versions(work: Workspace, revisions: Sequence[str], prompts: Sequence[str]) -> Versions:
    return _of_prompts(work, prompts) if prompts else _of_revisions(work, revisions)


def _of_revisions(work: Workspace, revisions: Sequence[str]) -> Versions:
    config_path, record = work.config_path(), work.scheduler.files
    first, *others = (at_commit(work.repo, work.repo.commit(revision), revision) for revision in revisions)
    # History from before the gate was set up is judged by today's policy.
    latest = others[-1] if others[-1].exists(config_path) else work.tree
    references, names = work.candidates(latest, config_path), suite_origins(latest, config_path)

    with_stubs_today: dict[str, Variant] = {}
    with suppress(UserError):  # old revisions can be compared while today's config is broken
        todays = load_suites(work.tree, config_path).items()
        with_stubs_today = {
            n: Variant(work.tree, s.origin, s.settings) for n, s in todays if s.settings.stubs
        }

    def comparison_at(snapshot: Snapshot, alone: Comparison) -> Comparison:
        reference = alone.reference
        if snapshot != latest:
            variant, error, _ = find_baseline(Change(snapshot, latest), reference, names) or (
                None,
                None,
                False,
            )
            if error or variant is None:
                problem = f"suite '{alone.suite.name}' has no prompt at {snapshot.label}"
                raise error or UserError(
                    problem, "Leave that revision out, or choose another suite with --suite."
                )
            alone = replace(alone, candidate=earlier_side(variant, alone.candidate, reference, record))
        baseline = find_baseline(Change(first, latest), reference, names)
        if today := with_stubs_today.get(alone.suite.name):
            alone = replace(
                alone, candidate=Side.of(alone.candidate.variant.guarded_like(today), alone.cases)
            )
            if baseline and baseline.variant:
                baseline = baseline._replace(variant=baseline.variant.guarded_like(today))
        return alone.against(baseline, record)

    columns = [[comparison_at(snapshot, alone) for alone in references] for snapshot in others]
    return Versions(Revision.of(first), list(map(Revision.of, others)), columns)


def _of_prompts(work: Workspace, files: Sequence[str]) -> Versions:
    suite, configured = work.one_variant("--prompts")
    if not configured.sources:
        raise UserError("an application has no prompt file to replace", "Compare two commits instead.")
    part = _part_replaced(configured, files)
    first, *others = (without_baseline(suite, _with_draft(configured, part, Path(file))) for file in files)
    short_forms = ([Path(file).stem for file in files], [Path(file).name for file in files])
    labels = list(
        map(Revision, next((names for names in short_forms if len(set(names)) == len(files)), files))
    )
    columns = [[each.against(Baseline(first.reference), work.scheduler.files)] for each in others]
    return Versions(labels[0], labels[1:], columns)


def _part_replaced(variant: Variant, files: Sequence[str]) -> int:
    """Pick the prompt's file that is among those compared, or else the one most like them."""
    repo, paths = variant.snapshot.repo, [source.path for source in variant.sources]
    if len(paths) == 1:
        return 0
    named = {repo.relative(Path(file)) for file in files}
    drafts = [read_text(Path(file), repo.start).split() for file in files]

    def likeness(path: str) -> tuple[bool, float]:
        words = Files(variant.snapshot).text(path).split()
        return path in named, sum(SequenceMatcher(None, words, draft).quick_ratio() for draft in drafts)

    return paths.index(max(paths, key=likeness))


def _with_draft(variant: Variant, part: int, file: Path) -> Variant:
    snapshot, path = variant.snapshot, variant.snapshot.repo.relative(file)
    if path is None or not snapshot.exists(path):
        # A draft that git does not see is read as if it lay beside the file that it replaces.
        path = path or posixpath.join(posixpath.dirname(variant.sources[part].path), file.name)
        snapshot = snapshot.with_overlay({path: read_text(file, snapshot.repo.start).encode()})
    return replace(variant, snapshot=snapshot, prompt_file=path, part=part)


def _pasts(work: Workspace, revision: str, most: int) -> list[tuple[Comparison, list[history_tool.Version]]]:
    start, record = work.repo.commit(revision), work.scheduler.files
    return [(today, history_tool.versions_of(today, start, most, record)) for today in work.candidates()]


def history(work: Workspace, revision: str, most: int) -> list[History]:
    return [
        history_tool.history(
            *past, work.scheduler.files, lambda each: evaluate_all([each], work.scheduler)[0].report
        )
        for past in _pasts(work, revision, most)
    ]


def history_forecasts(work: Workspace, revision: str, most: int) -> list[Forecast]:
    each = (
        replace(today, candidate=v.side)
        for today, past in _pasts(work, revision, most)
        for v in past
        if v.side
    )
    return forecasts([Plan.of(comparison, work.scheduler) for comparison in each])
