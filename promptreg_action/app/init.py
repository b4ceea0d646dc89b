"""`init`: writes a first config, the hook and the workflow."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

import yaml

from promptreg_action.app.drafts import comparison_on
from promptreg_action.app.workspace import CONFIG_NAME, Workspace
from promptreg_action.app.writing import create_all, replacing
from promptreg_action.change.paths import glob_regex
from promptreg_action.change.repository import Repository
from promptreg_action.comparison.comparisons import without_baseline
from promptreg_action.comparison.sampling import Sampler
from promptreg_action.engine.variants import Variant
from promptreg_action.errors import Place, UserError
from promptreg_action.phrase import Phrase, count
from promptreg_action.report.model import Invocation
from promptreg_action.suite.config import Suite
from promptreg_action.suite.files import Files, read_text
from promptreg_action.suite.model_settings import HOSTED
from promptreg_action.tools.init import automation, drafts
from promptreg_action.tools.init.first_config import Choices, FirstConfig, first_config

HOOKS = ".pre-commit-config.yaml"
WORKFLOW = ".github/workflows/promptreg.yml"


def init(
    work: Workspace, prompt: str | None, golden: str | None, queries: str | None, model: dict[str, str]
) -> Iterator[Phrase]:
    repo, path = work.repo, work.config_path(given=work.config or str(work.repo.root))
    if not (repo.root / path).exists():
        prompt, golden = (given and _inside(repo, given) for given in (prompt, golden))
        made = first_config(Files(work.tree), path, Choices(prompt, golden, model, bool(queries)))
    elif model or prompt or golden:
        raise UserError(f"{path} exists already", "Edit it, or delete it to start again.")
    else:
        made = FirstConfig(findings=[Phrase("Kept {}", path)])
    snapshot = work.tree.with_overlay({name: text.encode() for name, text in made.files.items()})
    suites = work.variants(snapshot, path)
    steps = _draft(work, suites, made, queries) if queries else list(_errors(suites))
    steps += [
        Phrase("Put your own cases in {}, or have `promptreg suggest` draft some.", name)
        for name in made.files
        if name.endswith("/starter.yaml")
    ]
    needs, release = _needs(suites, path), automation.installed_release()
    if not any("promptreg" in Files(snapshot).text(name) for name in snapshot.match(".github/workflows")):
        made.files[WORKFLOW] = automation.workflow(release, needs)
    create_all(repo.root, made.files)
    lines = [*made.findings, *(Phrase("Wrote {}", name) for name in made.files)]
    yield from [*lines, Phrase("")] if lines else []
    command = Invocation(config=needs.config).command("check", *["--all"] * (path not in made.files))
    steps += [Phrase("Get a verdict: {}", command), *_add_hook(repo, release, needs)]
    if WORKFLOW in made.files:
        steps.append(_workflow_step(made.files[WORKFLOW], needs))
    yield Phrase("What to do next")
    yield from (Phrase("  {}. {}", number, step) for number, step in enumerate(steps, 1))


def _inside(repo: Repository, given: str) -> str:
    if (path := repo.relative(Path(given))) is None:
        raise UserError(f"'{given}' is outside the repository", "Move it inside: git must hold its versions.")
    return path


def _errors(suites: list[tuple[Suite, Variant]]) -> Iterator[Phrase]:
    """What `check` would stop at."""
    for suite, variant in suites:
        try:
            without_baseline(suite, variant)
        except UserError as error:
            yield Phrase("Fix {}. {}", str(error), error.remedy)


def _draft(
    work: Workspace, suites: list[tuple[Suite, Variant]], made: FirstConfig, queries: str
) -> list[Phrase]:
    if len(suites) > 1:
        raise UserError("--queries works on one suite at a time", "Choose one with --suite.")
    origin, settings, snapshot = suites[0][0].origin, suites[0][0].settings, suites[0][1].snapshot
    path = posixpath.join(origin.folder, "golden", origin.name, "drafts.yaml")
    if snapshot.exists(path):
        raise UserError(f"{path} exists already", "Rename it: nothing is overwritten.")
    if made.files and not (settings.model.name or "name" not in made.suites[origin.name]["model"]):
        raise UserError("drafting needs a model, and the code names none", "Add --model NAME.")
    unasked = drafts.unreviewed(_queries(queries), made.variables)
    cases = drafts.from_answers(Sampler(comparison_on(*suites[0], unasked, checks=None), work.scheduler))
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
    lines = read_text(Path(name)).split("\n")
    if not (queries := list(dict.fromkeys(filter(None, map(str.strip, lines))))):
        raise UserError("the file holds no query", "Write one on each line.", Place(name))
    return queries


def _needs(suites: list[tuple[Suite, Variant]], path: str) -> automation.Needs:
    models = [suite.settings.model for suite, _ in suites]
    extras = {
        "dotprompt": any(variant.prompt_path.endswith(".prompt") for _, variant in suites),
        "litellm": any(model.provider == "litellm" for model in models),
        "local": any(model.provider == "local" for model in models),
    }
    keys = {m.api_key_env or f"{m.provider.upper()}_API_KEY" for m in models if m.provider in HOSTED} - {
        "LITELLM_API_KEY"
    }
    config = None if path == CONFIG_NAME else path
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
