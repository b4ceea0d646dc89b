"""Gives both sides the same cases. A side keeps its own version of one only where the two cannot share it."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

from promptreg_action.change.scope import INCOMPLETE
from promptreg_action.checks.cases import Case
from promptreg_action.comparison.case_matching import Renames, labels_of, match_cases
from promptreg_action.engine.file_record import FileRecord
from promptreg_action.errors import UserError
from promptreg_action.sandbox.dependencies import Dependencies
from promptreg_action.subjects.variants import Variant


class Task(NamedTuple):
    """A task is one case as one side takes it."""

    case: Case
    error: UserError | None = None  # the prompt cannot be rendered for it
    # For the baseline only:
    earlier: Case | None = None  # the case as its own golden set had it
    is_tied: bool = False  # it sends what the candidate sends


class Side(NamedTuple):
    """A side is a variant, and the cases that it answers."""

    variant: Variant
    tasks: Sequence[Task]

    @staticmethod
    def of(variant: Variant, cases: Sequence[Case]) -> "Side":
        with closing(variant.builders):
            return Side(variant, [Task(case, variant.render_error(case)) for case in cases])


def earlier_cases(variant: Variant, reference: Variant) -> Sequence[Case]:
    """Give the variant's own cases. They are not loaded again if they are the reference's."""
    paths = frozenset([reference.origin.config_path, *reference.case_files.opened])
    read = Dependencies(paths, frozenset(reference.golden_files))
    own, theirs = ((v.origin.config_path, v.origin.name, v.golden_patterns) for v in (variant, reference))
    is_same = own == theirs and read.are_same_in(variant.snapshot, reference.snapshot)
    return reference.golden.cases if is_same else variant.loadable_cases


def earlier_side(variant: Variant, later: Side, reference: Variant, record: FileRecord) -> Side:
    """Give the later side's cases, as an earlier revision takes them."""
    _ = variant.prompt
    own, cases = earlier_cases(variant, reference), [task.case for task in later.tasks]
    matches = match_cases(cases, own)
    renames = _renames(cases, own, matches, (variant, later.variant), record)
    is_alike = record.are_alike(variant.responder, later.variant.responder)
    # By its inputs, because a prompt that code builds may hold the time or a random id.
    is_same_prompt = is_alike and _has_same_prompt(variant, later.variant)
    if is_same_prompt:
        variant.files.opened |= later.variant.files.opened  # as rendering would have

    def task_for(task: Task, old: Case | None) -> Task:
        if is_same_prompt or (is_alike and _renders_the_same(variant, later.variant, task)):
            return Task(task.case, task.error, old, is_tied=True)
        case = renames.undo(task.case, old)
        if (error := variant.render_error(case)) and old and old != case:
            inputs = {"query": old.query, "vars": old.vars, "history": old.history}
            case = replace(case, **inputs)  # type: ignore[arg-type]
            error = variant.render_error(case)
        return Task(case, error, old)

    with closing(variant.builders):
        return Side(variant, list(map(task_for, later.tasks, matches)))


def _has_same_prompt(earlier: Variant, later: Variant) -> bool:
    first, second = (
        (v.sources, v.origin.folder, v.settings.template, v.settings.vars, v.settings.tools)
        for v in (earlier, later)
    )
    paths = frozenset(later.prompt_files())
    files = Dependencies(paths, scopes=frozenset([later.scope] if INCOMPLETE in paths else []))
    return first == second and files.are_same_in(earlier.snapshot, later.snapshot)


def _renders_the_same(earlier: Variant, later: Variant, task: Task) -> bool:
    try:
        request = earlier.request(task.case)
    except UserError:
        return task.error is not None
    return task.error is None and request == later.request(task.case)


def _renames(
    cases: Sequence[Case],
    earlier: Sequence[Case],
    matches: Sequence[Case | None],
    variants: tuple[Variant, Variant],
    record: FileRecord,
) -> Renames:
    """A new label is a rename only if the old one is gone, and the prompt or the code changed to match.

    Otherwise it is a harder expectation, which both sides are held to.
    """
    found = Renames.between(
        [(new, old) for new, old in zip(cases, matches, strict=True) if old], cases, earlier
    )
    if not found.labels:
        return found
    earlier_files, later = variants[0].snapshot, variants[1]
    may_read_more = INCOMPLETE in record.code_files(later.responder)
    unseen = later.scope.changed(earlier_files, later.snapshot) if may_read_more else []
    before, after = (_source_text(variant, record, unseen) for variant in variants)
    in_use = {label for case in cases for label in labels_of(case)}

    def rise(label: str) -> int:
        return after.count(label.casefold()) - before.count(label.casefold())

    labels = found.labels.items()
    return found._replace(
        labels={a: b for a, b in labels if b not in in_use and (rise(a) > 0 or rise(b) < 0)}
    )


def _source_text(variant: Variant, record: FileRecord, unseen: list[str]) -> str:
    texts = [repr([variant.settings.vars, variant.model.params]), *(p.text for p in variant.prompt.passages)]
    code = record.code_files(variant.responder) if variant.answerer.runs_repository_code else set()
    watched = (path for pattern in variant.watch for path in variant.snapshot.match(pattern))
    for path in {*code, *watched, *variant.builders.files(), *unseen}:
        with suppress(UserError):
            texts.append((variant.snapshot.read(path) or b"").decode(errors="replace"))
    return "\n".join(texts).casefold()
