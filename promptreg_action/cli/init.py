"""`promptreg init`."""

from __future__ import annotations

import argparse
import posixpath
from collections.abc import Iterator
from pathlib import Path

import yaml

from promptreg_action.change.paths import glob_regex, relative_to
from promptreg_action.change.repository import Repository
from promptreg_action.change.snapshot import Snapshot, working_tree
from promptreg_action.cli import setup
from promptreg_action.cli.writing import create_all, replacing
from promptreg_action.comparison.plans import Plan, plan_candidate
from promptreg_action.comparison.sides import Side
from promptreg_action.errors import Place, UserError
from promptreg_action.phrase import Phrase, count
from promptreg_action.report.model import Invocation
from promptreg_action.suite.config import Suite, choose_suites, load_suites
from promptreg_action.suite.files import Files, decode
from promptreg_action.suite.settings import HOSTED
from promptreg_action.text import visible
from promptreg_action.tools.init import automation, drafts
from promptreg_action.tools.init.first_config import Choices, FirstConfig, first_config

HOOKS = ".pre-commit-config.yaml"
WORKFLOW = ".github/workflows/promptreg.yml"


def run(arguments: argparse.Namespace) -> int:
    repo = Repository(Path.cwd())
    path = setup.config_path(repo, arguments.config or str(repo.root))
    snapshot = working_tree(repo)
    made = _config(snapshot, path, arguments)
    snapshot = snapshot.with_overlay({name: text.encode() for name, text in made.files.items()})
    suites = choose_suites(load_suites(snapshot, path), arguments.suite)
    steps = (
        _draft(snapshot, suites, made, arguments) if arguments.queries else list(_errors(snapshot, suites))
    )
    steps += [
        Phrase("Put your own cases in {}.", name) for name in made.files if name.endswith("/starter.yaml")
    ]
    needs, release = _needs(snapshot, suites, path), automation.installed_release()
    if not any("promptreg" in Files(snapshot).text(name) for name in snapshot.match(".github/workflows")):
        made.files[WORKFLOW] = automation.workflow(release, needs)
    create_all(repo.root, made.files)
    lines = [*made.findings, *(Phrase("Wrote {}", name) for name in made.files)]
    _show([*lines, Phrase("")] if lines else [])
    command = Invocation(config=needs.config).command("check", *["--all"] * (path not in made.files))
    steps += [Phrase("Get a verdict: {}", command), *_add_hook(repo, release, needs)]
    if WORKFLOW in made.files:
        steps.append(_workflow_step(made.files[WORKFLOW], needs))
    _show([Phrase("What to do next"), *(Phrase("  {}. {}", n, step) for n, step in enumerate(steps, 1))])
    return 0


def _show(lines: list[Phrase]) -> None:
    for line in lines:
        print(line.render(visible))


def _config(snapshot: Snapshot, path: str, arguments: argparse.Namespace) -> FirstConfig:
    told = {"provider": arguments.provider, "name": arguments.model, "base_url": arguments.base_url}
    model = {key: value for key, value in told.items() if value}
    if (snapshot.repo.root / path).exists():
        if model or arguments.prompt or arguments.golden:
            raise UserError(f"{path} exists already", "Edit it, or delete it to start again.")
        return FirstConfig(findings=[Phrase("Kept {}", path)])
    prompt, golden = (
        given and _inside(snapshot.repo, given) for given in (arguments.prompt, arguments.golden)
    )
    return first_config(Files(snapshot), path, Choices(prompt, golden, model, bool(arguments.queries)))


def _inside(repo: Repository, given: str) -> str:
    if (path := repo.relative(Path(given))) is None:
        raise UserError(f"'{given}' is outside the repository", "Move it inside: git must hold its versions.")
    return path


def _plan(snapshot: Snapshot, suite: Suite) -> Plan:
    return plan_candidate(suite, Side(snapshot, suite.origin, suite.settings))


def _errors(snapshot: Snapshot, suites: list[Suite]) -> Iterator[Phrase]:
    """What `check` would stop at."""
    for suite in suites:
        try:
            _plan(snapshot, suite).close()
        except UserError as error:
            yield Phrase("Fix {}. {}", str(error), error.remedy)


def _draft(
    snapshot: Snapshot, suites: list[Suite], made: FirstConfig, arguments: argparse.Namespace
) -> list[Phrase]:
    if len(suites) > 1:
        raise UserError("--queries works on one suite at a time", "Choose one with --suite.")
    origin, settings = suites[0].origin, suites[0].settings
    path = posixpath.join(origin.folder, "golden", origin.name, "drafts.yaml")
    if snapshot.exists(path):
        raise UserError(f"{path} exists already", "Rename it: nothing is overwritten.")
    if made.files and not (settings.model.name or "name" not in made.suites[origin.name]["model"]):
        raise UserError("drafting needs a model, and the code names none", "Add --model NAME.")
    unasked = drafts.as_yaml(drafts.unreviewed(_queries(arguments.queries), made.variables))
    alone: dict[str, object] = {
        "golden": [relative_to(origin.folder, path)],
        "columns": {},
        "slices": [],
        "checks": None,
    }
    alone |= {"critical": None, "thresholds": {}, "min_score": {}, "known_failures": []}
    alone["query_as"] = settings.query_as or next(iter(settings.columns.get("query", ())), None)
    plan = _plan(
        snapshot.with_overlay({path: unasked.encode()}), Suite(origin, settings.model_copy(update=alone))
    )
    with setup.open_store(snapshot.repo, arguments) as store:
        cases = drafts.from_answers(plan, setup.collector(store))
    made.files[path] = drafts.as_yaml(cases)
    steps = [Phrase("Review {} in {}: today's answer may be wrong.", count(len(cases), "draft"), path)]
    if free := sum("todays_answer" in case for case in cases):
        steps.append(
            Phrase("Give a check to the {} with free text, which cannot run yet.", count(free, "draft"))
        )
    if not any(glob_regex(origin.path(pattern)).fullmatch(path) for pattern in settings.golden):
        steps.append(Phrase("Add that file to `golden` in {}.", origin.config_path))
    return steps


def _queries(name: str) -> list[str]:
    try:
        lines = decode(Path(name).read_bytes(), name).split("\n")
    except OSError as error:
        raise UserError(f"cannot read '{name}': {error.strerror}", "Check the path.") from error
    if not (queries := list(dict.fromkeys(filter(None, map(str.strip, lines))))):
        raise UserError("the file holds no query", "Write one on each line.", Place(name))
    return queries


def _needs(snapshot: Snapshot, suites: list[Suite], path: str) -> automation.Needs:
    sides = [Side(snapshot, suite.origin, suite.settings) for suite in suites]
    models = [suite.settings.model for suite in suites]
    extras = {
        "dotprompt": any(side.prompt_path.endswith(".prompt") for side in sides),
        "local": any(model.provider == "local" for model in models),
    }
    keys = {m.api_key_env or f"{m.provider.upper()}_API_KEY" for m in models if m.provider in HOSTED}
    config = None if path == setup.CONFIG_NAME else path
    return automation.Needs(config, [name for name, is_needed in extras.items() if is_needed], sorted(keys))


def _add_hook(repo: Repository, release: automation.Release | None, needs: automation.Needs) -> list[Phrase]:
    file, entry = repo.root / HOOKS, automation.hook_entry(release, needs)
    content = file.read_bytes() if file.is_file() else b""
    if b"promptreg" in content and (needs.config or "").encode() in content:
        return []
    addition = automation.hook_addition(content.decode("utf-8-sig", "replace").replace("\r\n", "\n"), entry)
    if addition is None or file.is_symlink():
        written = yaml.safe_dump(entry, sort_keys=False, default_flow_style=True, width=1000).strip()
        return [Phrase("Add this to `repos` in {}, and run `pre-commit install`: {}", HOOKS, written)]
    with replacing(file) as target:
        target.write(content + addition.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode())
    return [Phrase("Turn on the hook, which is now in {}: pre-commit install", HOOKS)]


def _workflow_step(workflow: str, needs: automation.Needs) -> Phrase:
    parts = [
        *[f"fill in {automation.UNKNOWN_ACTION} in the workflow"] * (automation.UNKNOWN_ACTION in workflow),
        *(f"add the secret {key}" for key in needs.keys),
        "require the `promptreg` status",
    ]
    return Phrase("For pull requests: {}.", Phrase.join("; ", parts))
