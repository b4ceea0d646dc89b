"""`init`: writes a first config, the hook and the workflow."""

import json
import posixpath
import shlex
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import yaml

from promptreg_action.change.paths import glob_regex
from promptreg_action.change.repository import Repository
from promptreg_action.commands import convert
from promptreg_action.commands.drafts import comparison_on, has_cases
from promptreg_action.commands.workspace import CONFIG_NAME, Workspace
from promptreg_action.commands.writing import create_all, replacing
from promptreg_action.comparison.comparisons import unsent_inputs, without_baseline
from promptreg_action.comparison.plan import Plan
from promptreg_action.comparison.samples import Samples
from promptreg_action.errors import Place, UserError
from promptreg_action.onboarding.init import automation, drafts
from promptreg_action.onboarding.init.first_config import WHICH_IS_BETTER, FirstConfig, first_config
from promptreg_action.onboarding.init.installs import install_steps
from promptreg_action.onboarding.init.models import guess_keys, needs_an_address
from promptreg_action.onboarding.init.subjects import Choices, promptfoo_config
from promptreg_action.onboarding.promptfoo.source import PromptfooConfig
from promptreg_action.phrase import Phrase, count
from promptreg_action.report.model import Invocation
from promptreg_action.subjects.application.side import ApplicationSide
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.app_templates import variables_in
from promptreg_action.suite.config import Suite
from promptreg_action.suite.files import Files, read_text
from promptreg_action.suite.model_settings import VARIABLE
from promptreg_action.suite.provider_registry import HOSTED
from promptreg_action.text import clip

HOOKS = ".pre-commit-config.yaml"
WORKFLOW = ".github/workflows/promptreg.yml"
_FIRST_CASES = Phrase(
    "Get cases, in any of these ways:\n"
    "       promptreg suggest              a model drafts them from the prompt\n"
    "       promptreg init --queries FILE  from a list of queries, one on each line\n"
    "       promptreg import logs FILE     from production traffic\n"
    "     Cases need no expected answers if the suite has a `judge` and `no_worse`: see docs/judge.md."
)
_Suites = list[tuple[Suite, Variant]]


def init(work: Workspace, choices: Choices) -> Iterator[Phrase]:
    path = work.config_path(given=work.config or str(work.repo.root))
    made, files = _config(work, path, choices)

    def loaded() -> _Suites:
        files.update({path: made.text} if made.suites else {})
        return work.variants(
            work.tree.with_overlay({name: text.encode() for name, text in files.items()}), path
        )

    if choices.queries and any(each.get("model", {}).get("name") == "" for each in made.suites.values()):
        raise UserError("drafting needs a model, and the code names none", "Add --model NAME.")
    first_cases = _FIRST_CASES
    if choices.queries and made.suites and not _can_render(loaded()[0], made):
        # The fix is an edit to the config, so that must be written first.
        first_cases = Phrase(
            "Then draft the cases: promptreg init --queries {}", shlex.quote(choices.queries)
        )
    elif choices.queries:
        files |= _drafted(work, loaded(), made, choices.queries)
    suites = loaded()
    looked_at = suites if made.suites or path not in files else []
    requests = [list(_first_request(pair, made, first_cases)) for pair in looked_at]
    shown = requests[0] if made.suites else []
    command = Invocation(config=None if path == CONFIG_NAME else path).command(
        "check", *["--all"] * (path not in files)
    )
    keys = guess_keys(Files(work.tree)) if any(suite.settings.app for suite, _ in suites) else []
    last_steps = write_with_automation(work, files, suites, path, keys)
    yield from [*made.findings, *(Phrase("Wrote {}", name) for name in files), *shown]
    yield from numbered_steps(
        [*made.steps, Phrase("Get a verdict, and then commit these files: {}", command), *last_steps]
    )


def write_with_automation(
    work: Workspace, files: dict[str, str], suites: _Suites, path: str, keys: Collection[str]
) -> list[Phrase]:
    """Write the files, with the workflow added to them, and the hook. Returns the steps that those need.

    `keys` are the variables that an application needs in CI.
    """
    needs, release = _needs(suites, path, keys), automation.installed_release()
    if not any("promptreg" in Files(work.tree).text(name) for name in work.tree.match(".github/workflows")):
        files[WORKFLOW] = automation.workflow(release, needs)
    create_all(work.repo.root, files)
    steps = _add_hook(work.repo, release, needs)
    steps += [_workflow_step(files[WORKFLOW], needs)] if WORKFLOW in files else []
    if Path(sys.prefix).resolve().is_relative_to(work.repo.root):
        steps.append(
            Phrase("Keep promptreg out of this project's environment: install it with pipx or `uv tool`.")
        )
    return steps


def numbered_steps(steps: Sequence[Phrase]) -> Iterator[Phrase]:
    yield Phrase("\nWhat to do next")
    yield from (Phrase("  {}. {}", n, step) for n, step in enumerate({str(s): s for s in steps}.values(), 1))


def _config(work: Workspace, path: str, choices: Choices) -> tuple[FirstConfig, dict[str, str]]:
    """Give the first config, and the files that an import made."""
    repo, files = work.repo, Files(work.tree)
    if (repo.root / path).exists():
        if choices.model or choices.prompt or choices.app or choices.golden or choices.judge:
            raise UserError(f"{path} exists already", "Edit it, or delete it to start again.")
        return FirstConfig(path, findings=[Phrase("Kept {}", path)]), {}
    if theirs := promptfoo_config(files, choices):
        conversion = convert.converted(work, source := PromptfooConfig(files, theirs), path)
        if conversion.suites:
            findings = [Phrase("Imported {}.", theirs), *convert.summary(conversion, source)]
            steps = list(convert.left_to_do(conversion, work.tree, path))
            return FirstConfig(path, findings=findings, steps=steps), conversion.files
    inside = {key: _inside(repo, given) for key in ("prompt", "golden") if (given := getattr(choices, key))}
    return first_config(files, path, choices._replace(**inside)), {}  # type: ignore[arg-type]


def _inside(repo: Repository, given: str) -> str:
    if (path := repo.relative(Path(given))) is None:
        raise UserError(f"'{given}' is outside the repository", "Move it inside: git must hold its versions.")
    return path


def _first_request(pair: tuple[Suite, Variant], made: FirstConfig, first_cases: Phrase) -> Iterator[Phrase]:
    """Show it, and adds a step for whatever `check` would stop at."""
    made.steps += [] if (is_ready := has_cases(pair[1])) else [first_cases]
    try:
        sample = drafts.unreviewed([drafts.SAMPLE_QUERY], made.variables)
        with closing(without_baseline(*pair) if is_ready else comparison_on(*pair, sample)) as comparison:
            variant = comparison.reference
            body = variant.answerer.body(variant.request(comparison.cases[0]))
            made.steps[:0] = unsent_inputs(variant)
            made.steps += [Phrase("{}.", advice)] if (advice := comparison.saving_advice()) else []
    except UserError as error:
        made.steps.insert(0, Phrase("Fix {}. {}", str(error), error.remedy))
        return
    yield Phrase(f"\nFor {'the first case' if is_ready else 'a sample query'}, it would send:")
    messages = [{"role": "system", "content": body["system"]}] if "system" in body else []
    for each in [*messages, *body.get("messages", ())] if not variant.settings.app else ():
        text = " ".join(str(each.get("content")).split())
        yield Phrase(
            "  {}: {}", each["role"], text if len(text) <= 200 else f"{text[:110]} [...] {text[-80:]}"
        )
    if variant.settings.app:
        yield Phrase("  {}", clip(json.dumps(body, ensure_ascii=False), 400))


def _can_render(pair: tuple[Suite, Variant], made: FirstConfig) -> bool:
    return bool(list(_first_request(pair, FirstConfig(made.path, variables=made.variables), _FIRST_CASES)))


def _drafted(work: Workspace, suites: _Suites, made: FirstConfig, queries: str) -> dict[str, str]:
    if len(suites) > 1:
        raise UserError("--queries works on one suite at a time", "Choose one with --suite.")
    origin, settings, snapshot = suites[0][0].origin, suites[0][0].settings, suites[0][1].snapshot
    path = posixpath.join(origin.folder, "golden", origin.name, "drafts.yaml")
    if snapshot.exists(path):
        raise UserError(f"{path} exists already", "Rename it: nothing is overwritten.")
    unasked = drafts.unreviewed(_queries(queries), made.variables)
    alone = comparison_on(*suites[0], unasked, checks=None, no_worse=None)
    cases = drafts.from_answers(Samples(Plan.of(alone, work.scheduler)))
    made.steps.append(
        Phrase("Review {} in {}: today's answer may be wrong.", count(len(cases), "draft"), path)
    )
    if (free := sum("todays_answer" in case for case in cases)) and made.judge.get("name"):
        made.compare_answers()
    elif free and not settings.no_worse:
        template = "Give a check to the {} with free text, or add to the suite {}`no_worse: {}`"
        judge = Phrase("" if settings.judge else "a `judge` (with the keys of `model`) and ")
        made.steps.append(Phrase(template, count(free, "draft"), judge, WHICH_IS_BETTER))
    if not any(glob_regex(origin.path(pattern)).fullmatch(path) for pattern in settings.golden):
        made.steps.append(Phrase("Add that file to `golden` in {}.", origin.config_path))
    return {path: drafts.as_yaml(cases)}


def _queries(name: str) -> list[str]:
    lines = read_text(Path(name)).split("\n")
    if not (queries := list(dict.fromkeys(filter(None, map(str.strip, lines))))):
        raise UserError("the file holds no query", "Write one on each line.", Place(name))
    return queries


def _needs(suites: _Suites, path: str, of_applications: Collection[str]) -> automation.Needs:
    models = [model for suite, _ in suites for model in (suite.settings.model, suite.settings.judge) if model]
    extras = {
        "dotprompt": any(variant.prompt_path.endswith(".prompt") for _, variant in suites),
        "litellm": any(model.provider == "litellm" for model in models),
        "aws": any(name.startswith("AWS_") for name in of_applications),
        "local": any(model.provider == "local" for model in models),
    }
    hosted = (each for each in models if each.provider in HOSTED)
    reachable = (m for m in hosted if not needs_an_address(m.model_dump(exclude_none=True)))
    keys = {m.api_key_env or f"{m.provider.upper()}_API_KEY" for m in reachable} - {"LITELLM_API_KEY"}
    apps = [v.subject.code for _, v in suites if isinstance(v.subject, ApplicationSide)]
    in_env = (name for each in apps for text in each.app.env.values() for name in VARIABLE.findall(text))
    keys |= {*of_applications, *in_env, *(name for each in apps for name in variables_in(each.app))} - {"PWD"}
    installs = [
        step
        for each in apps
        if not each.app.setup
        for step in install_steps(each.snapshot, each.folders, each.language)
    ]
    config = None if path == CONFIG_NAME else path
    return automation.Needs(
        config, [name for name, is_needed in extras.items() if is_needed], sorted(keys), installs
    )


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
    return [Phrase("Turn on the hook, which was added to {}: pre-commit install", HOOKS)]


def _workflow_step(workflow: str, needs: automation.Needs) -> Phrase:
    parts = [
        *[f"fill in {automation.UNKNOWN_ACTION} in the workflow"] * (automation.UNKNOWN_ACTION in workflow),
        *(f"add the secret {key}" for key in needs.keys),
        "require the `promptreg` status",
    ]
    return Phrase("For pull requests: {}.", Phrase.join("; ", parts))
