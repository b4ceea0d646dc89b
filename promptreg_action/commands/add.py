"""`add`: appends a case to a golden set."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from promptreg_action.change.repository import Repository
from promptreg_action.checks.cases import Case
from promptreg_action.commands.workspace import Workspace
from promptreg_action.commands.writing import replacing
from promptreg_action.errors import UserError, suggest
from promptreg_action.phrase import Phrase
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.documents import parse_json, plain
from promptreg_action.suite.golden.appending import with_cases, with_row
from promptreg_action.suite.golden.columns import Columns
from promptreg_action.suite.golden.rows import TABLES
from promptreg_action.suite.prompts.github_models import is_prompt_file


def add(work: Workspace, given: dict[str, Any], as_json: str, named_file: str | None) -> Iterator[Phrase]:
    repo, (_, variant), case = work.repo, work.one_variant(), _case(given, as_json)
    path = _file(repo, variant, named_file, case.get("category"))
    if path.lower().endswith(".xlsx") or is_prompt_file(path, variant.case_files.text(path)):
        raise UserError(f"promptreg does not write to {path}", "Add the case in its own editor.")
    with replacing(file := (repo.root / path).resolve()) as target:
        content = file.read_bytes()
        before = _with_file(variant, path, content).golden.cases
        own = [each for each in before if each.place.path == path]
        if own and "category" in case and not any("category" in each.written for each in own):
            raise UserError(f"the cases in {path} have no `category`", "Leave out --category.")
        if any("id" in each.written for each in own):
            case = {
                "id": case.get("id", _free_id(before, path, case.get("category", own[0].category))),
                **case,
            }
        mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
        changed = mark + _extended(content.decode("utf-8-sig"), path, case, variant).encode()
        after = _with_file(variant, path, changed)
        added = _verified(before, after.golden.cases, case)
        after.request(added)
        target.write(changed)
    yield Phrase("Added {} at {}.", added.id, str(added.place))
    if added.category not in (categories := {each.category for each in before}):
        yield Phrase("Its category is new. {}", suggest(added.category, categories))
    inputs = added.variables, added.history, added.further_inputs
    if same := [e.name for e in before if (e.variables, e.history, e.further_inputs) == inputs]:
        yield Phrase("It has the same query as {}.", same[0])


def _extended(text: str, path: str, case: dict[str, Any], variant: Variant) -> str:
    columns = Columns(variant.settings.columns, variant.origin.place("columns"))
    if path.lower().endswith(TABLES):
        return with_row(text, path, case, columns)
    return with_cases(text, path, [{columns.theirs.get(key, key): value for key, value in case.items()}])


def _case(given: dict[str, Any], as_json: str) -> dict[str, Any]:
    if len(given.get("expected", ())) == 1:
        given["expected"] = given["expected"][0]
    more = plain(parse_json(as_json, "--json"))
    if not (isinstance(more, dict) and isinstance(more.get("vars", {}), dict)):
        raise UserError(
            "--json must be one object, and so must its `vars`",
            """Write it as '{"vars": {"tier": "gold"}}'.""",
        )
    case = {**given, **more}
    if re.search("[\ud800-\udfff]", json.dumps(case, ensure_ascii=False)):
        raise UserError("an argument is not UTF-8 text", "Pass it in UTF-8, or as \\u escapes in --json.")
    return {**case, "source": case.get("source", "real")}


def _file(repo: Repository, variant: Variant, named: str | None, category: object) -> str:
    cases = variant.golden.cases
    paths = sorted({case.place.path for case in cases})
    if named is not None:
        fitting = [path for path in paths if path == repo.relative(Path(named))]
    else:
        fitting = (
            paths
            if len(paths) == 1
            else sorted({c.place.path for c in cases if c.category == category and not c.perturbed_from})
        )
    if len(fitting) != 1:
        raise UserError(
            "it is not clear which golden file to add to", f"Name one with --file: {', '.join(paths)}."
        )
    return fitting[0]


def _free_id(cases: Sequence[Case], path: str, category: object) -> int | str:
    own = [case.id for case in cases if case.place.path == path and not case.perturbed_from]
    if all(name.isdecimal() for name in own):
        return max(map(int, own), default=0) + 1
    taken = {case.id for case in cases}
    start = 1 + sum(case.category == category and not case.perturbed_from for case in cases)
    return next(name for number in count(start) if (name := f"{category}-{number}") not in taken)


def _with_file(variant: Variant, path: str, content: bytes) -> Variant:
    return replace(
        variant, snapshot=variant.snapshot.with_overlay({variant.snapshot.resolve(path) or path: content})
    )


def _verified(before: Sequence[Case], after: Sequence[Case], case: dict[str, Any]) -> Case:
    known = {each.place for each in before}
    new = (
        each
        for each in reversed(after)
        if not each.perturbed_from and each.query.strip() == str(case.get("query", each.query)).strip()
    )
    added = next((each for each in new if each.written == case or each.place not in known), None)
    kept = (
        [each.written for each in group if each is not added and not each.perturbed_from]
        for group in (before, after)
    )
    if added is None or next(kept) != next(kept):
        raise UserError("the case cannot be added without disturbing the file's layout", "Add it by hand.")
    return added
