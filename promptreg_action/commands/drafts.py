"""Runs draft cases apart from the golden set, and adds them to it."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from promptreg_action.change.paths import glob_regex, relative_to
from promptreg_action.commands.workspace import Workspace
from promptreg_action.commands.writing import create_all, replacing
from promptreg_action.comparison.comparisons import Comparison, without_baseline
from promptreg_action.errors import UserError
from promptreg_action.onboarding.init.drafts import as_yaml
from promptreg_action.phrase import Phrase, count
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.config import Suite
from promptreg_action.suite.files import Files
from promptreg_action.suite.golden.appending import with_cases
from promptreg_action.suite.prompts.github_models import is_prompt_file
from promptreg_action.text import readable_json

Draft = dict[str, Any]
_SUFFIXES = (".yaml", ".jsonl", ".json", ".yml")


def has_cases(variant: Variant) -> bool:
    """Say whether the golden set holds cases, or something that is meant to be cases."""
    paths = (path for pattern in variant.golden_files for path in variant.snapshot.match(pattern))
    return any((variant.snapshot.read(path) or b"").strip(b"[] \r\n") for path in paths)


def comparison_on(suite: Suite, variant: Variant, drafts: Sequence[Draft], **changes: object) -> Comparison:
    """Give the suite these cases alone, and no policy that names others."""
    origin, settings = suite.origin, suite.settings
    path = posixpath.join(origin.folder, ".promptreg", "drafts.json")
    alone: dict[str, object] = {"golden": [relative_to(origin.folder, path)], "columns": {}, "slices": []}
    alone |= {"critical": None, "thresholds": {}, "min_score": {}, "known_failures": [], "noise": None}
    alone["query_as"] = settings.query_as or next(iter(settings.columns.get("query", ())), None)
    own = settings.model_copy(update=alone | changes)
    snapshot = variant.snapshot.with_overlay({path: json.dumps(drafts).encode()})
    return without_baseline(Suite(origin, own), Variant(snapshot, origin, own))


def write_drafts(work: Workspace, variant: Variant, drafts: Sequence[Draft], stem: str) -> Iterator[Phrase]:
    """Write the drafts where the suite will find them, if it has such a place.

    No existing case is touched.
    """
    for path in _places(variant, stem):
        with suppress(UserError):
            content = _extended(variant, path, drafts)
            break
    else:
        path = posixpath.join(variant.origin.folder, "golden", variant.origin.name, f"{stem}.yaml")
        create_all(work.repo.root, {path: as_yaml(drafts)})
        yield Phrase("Wrote {} to {}.", count(len(drafts), "draft"), path)
        yield Phrase("Add that file to `golden` in {}.", variant.origin.config_path)
        return
    if variant.snapshot.exists(path):
        with replacing((work.repo.root / path).resolve()) as target:
            if (work.repo.root / path).read_bytes() != variant.snapshot.read(path):
                raise UserError(f"{path} has changed meanwhile", "Run it again: answers so far are cached.")
            target.write(content.encode())
    else:
        create_all(work.repo.root, {path: content})
    yield Phrase("Wrote {} to {}.", count(len(drafts), "draft"), path)


def _places(variant: Variant, stem: str) -> Iterator[str]:
    """Yield the places for drafts. A file of their own is best."""
    for pattern in variant.golden_files:
        folder = re.sub(r"(^|/)[^/]*[*?].*", "", pattern)
        if not (variant.snapshot.exists(pattern) or posixpath.splitext(folder)[1]):
            paths = (posixpath.join(folder, stem + suffix) for suffix in _SUFFIXES)
            yield from filter(glob_regex(pattern).fullmatch, paths)
    yield from (p for p in variant.golden_files if p.lower().endswith(_SUFFIXES) and not re.search("[*?]", p))


def _extended(variant: Variant, path: str, drafts: Sequence[Draft]) -> str:
    """Give the file's text with the drafts added.

    Raises UserError unless the suite would then read all cases.
    """
    is_there, before = variant.snapshot.exists(path), variant.loadable_cases
    if is_there and is_prompt_file(path, Files(variant.snapshot).text(path)):
        raise UserError("the file is another tool's", "")
    text = (variant.snapshot.read(path) or b"").decode()
    own = [case for case in before if case.place.path == path]
    names = {key: theirs[0] for key, theirs in variant.settings.columns.items() if theirs}
    unused = {"category"} if own and not any("category" in case.written for case in own) else set()
    rows = [{names.get(k, k): value for k, value in draft.items() if k not in unused} for draft in drafts]
    if path.lower().endswith(".jsonl") or re.search(r"(?m)^\s*(\[\s*)?[-{\w]", text):
        mark = "\ufeff" * text.startswith("\ufeff")
        text = mark + with_cases(text.removeprefix(mark), path, rows)
    else:
        is_json = path.lower().endswith(".json")
        text = f"{readable_json(rows, '  ')}\n" if is_json else text.replace("[]", "") + as_yaml(rows)
    after = replace(variant, snapshot=variant.snapshot.with_overlay({path: text.encode()}))
    if (before or any(map(_has_a_check, drafts))) and len(after.golden.cases) < len(before):
        raise UserError("cases would be lost", "")
    return text


def _has_a_check(draft: Draft) -> bool:
    return not draft.keys().isdisjoint(("expected", "expected_patterns", "must_not_contain", "checks"))
