"""Reads and writes acceptances. Each has a file of its own, so that two branches never conflict."""

import posixpath
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

import yaml

from promptreg_action.change.change import Change
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.checks.base import is_number
from promptreg_action.errors import Place, UserError, suggest
from promptreg_action.suite.documents import Mapping, as_text, parse_yaml, require_version
from promptreg_action.suite.files import Files
from promptreg_action.values import listed
from promptreg_action.verdict.acceptance import Acceptance, CaseName

FORMAT_VERSION = 1
_KEYS = ("version", "id", "suite", "reason", "lost", "unanswered", "increases", "instructions")
_HEADER = (
    "# Written by `promptreg accept`. It counts only in the change that adds it, and can then be deleted.\n"
)


def folder_for(config_path: str) -> str:
    folder, name = posixpath.split(config_path)
    return posixpath.join(
        folder, ".promptreg", "accepted" if name == "promptreg.yaml" else f"accepted-{name}"
    )


def path_for(acceptance: Acceptance, config_path: str) -> str:
    stem = re.sub("[^A-Za-z0-9_]+", "-", acceptance.suite)[:40].strip("-")
    return f"{folder_for(config_path)}/{stem or 'suite'}-{acceptance.id}.yaml"


def new_acceptances(change: Change, config_path: str, suites: Collection[str]) -> list[Acceptance]:
    """List the acceptances that the baseline does not hold, under any file name or wording."""
    baseline, candidate = change.baseline, change.candidate
    changed = [path for path in _paths(candidate, config_path) if not change.keeps(path)]
    held = set()
    for path in _paths(baseline, change.path_before(config_path) or config_path) if changed else []:
        with suppress(UserError):  # one that never loaded excused nothing
            held.add(_read(baseline, path).id)
    fresh = {path: acceptance for path in changed if (acceptance := _read(candidate, path)).id not in held}
    for path, acceptance in fresh.items():
        if acceptance.suite not in suites:
            problem = f"the config has no suite called '{acceptance.suite}'"
            raise UserError(problem, suggest(acceptance.suite, suites), Place(path))
    return list(fresh.values())


def _paths(snapshot: Snapshot, config_path: str) -> list[str]:
    return snapshot.match(f"{folder_for(config_path)}/*.yaml")


def _read(snapshot: Snapshot, path: str) -> Acceptance:
    document = parse_yaml(Files(snapshot).text(path), path)
    remedy = "Correct it, or delete the file and run `promptreg accept` again."
    if not isinstance(document, Mapping):
        raise UserError("this is not an acceptance", remedy, Place(path, 1))
    require_version(document, path, FORMAT_VERSION)
    for key in document.keys() - _KEYS:
        raise UserError(f"unknown key '{key}'", suggest(key, _KEYS), Place(path, document.line_of(key)))

    def text(key: str) -> str:
        if value := (as_text(document.get(key)) or "").strip():
            return value
        raise UserError(f"the acceptance has no `{key}`", remedy, Place(path, document.line_of(key)))

    def cases(key: str) -> frozenset[CaseName]:
        entries = document.get(key) or []
        written = [
            e if isinstance(e, dict) else {"id": e}
            for e in (entries if isinstance(entries, list) else [entries])
        ]
        if not all(as_text(entry.get("id")) and entry.keys() <= {"id", "query"} for entry in written):
            problem = f"each entry of `{key}` must be a case's id, or its `id` and `query`"
            raise UserError(problem, remedy, Place(path, document.line_of(key)))
        return frozenset(
            CaseName(str(as_text(entry["id"])), as_text(entry.get("query"))) for entry in written
        )

    increases = document.get("increases") or {}
    if not (isinstance(increases, dict) and all(map(is_number, increases.values()))):
        problem = "`increases` must give a number for each measure, as in {tokens: 0.6}"
        raise UserError(problem, remedy, Place(path, document.line_of("increases")))
    shares = {measure: float(share) for measure, share in increases.items()}
    instructions = tuple(as_text(each) or "" for each in listed(document.get("instructions")))
    if not all(instructions):
        problem = "each entry of `instructions` must be the text of one"
        raise UserError(problem, remedy, Place(path, document.line_of("instructions")))
    return Acceptance(
        text("id"), text("suite"), text("reason"), cases("lost"), cases("unanswered"), shares, instructions
    )


class _Dumper(yaml.SafeDumper):
    """This quotes every value, since this writer and our reader differ on what looks like a number."""


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, None if text in (*_KEYS, "query") else '"'
    ),
)


def to_text(acceptance: Acceptance) -> str:
    def entries(names: Iterable[CaseName]) -> list[dict[str, object]]:
        return [name._asdict() for name in sorted(names)]

    record = {
        "version": FORMAT_VERSION,
        "id": acceptance.id,
        "suite": acceptance.suite,
        "reason": acceptance.reason,
        "lost": entries(acceptance.lost),
        **({"unanswered": entries(acceptance.unanswered)} if acceptance.unanswered else {}),
        **({"increases": dict(acceptance.increases)} if acceptance.increases else {}),
        **({"instructions": list(acceptance.instructions)} if acceptance.instructions else {}),
    }
    return _HEADER + yaml.dump(record, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10**6)
