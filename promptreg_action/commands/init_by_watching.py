"""`init -- COMMAND`: writes a config from watching the application, and proves it."""

import os
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from promptreg_action.api_keys import is_secret_name
from promptreg_action.commands.drafts import comparison_on
from promptreg_action.commands.init import numbered_steps, write_with_automation
from promptreg_action.commands.workspace import CONFIG_NAME, Workspace
from promptreg_action.engine.models import Models
from promptreg_action.engine.scheduler import Budget
from promptreg_action.engine.traces.redaction import Redactor
from promptreg_action.errors import UserError
from promptreg_action.onboarding.init.drafts import as_yaml
from promptreg_action.onboarding.init.first_config import WHICH_IS_BETTER
from promptreg_action.onboarding.init.watch import config, precautions, proof
from promptreg_action.onboarding.init.watch.findings import Findings, Pick, findings_in
from promptreg_action.onboarding.init.watch.messages import ModelTraffic
from promptreg_action.onboarding.init.watch.watching import Say, watch
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.protocols.registry import PROTOCOLS
from promptreg_action.providers.dotenv_files import known_secrets
from promptreg_action.report.model import Invocation
from promptreg_action.subjects.application.side import ApplicationSide
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.config import Suite
from promptreg_action.suite.files import Files
from promptreg_action.verdict.preferences import FEWEST_CASES

GOLDEN = "golden/app"
_ADDRESSES = {name for each in PROTOCOLS for name in each.variables}  # which promptreg sets itself


class User(NamedTuple):
    """These functions speak to the person who runs `init`."""

    say: Say
    pick: Pick
    agrees: Callable[[str], bool]


def init_by_watching(
    work: Workspace, command: Sequence[str], base_url: str | None, judge: str | None, user: User
) -> bool:
    """Watch the command, and write a config.

    Returns False if its replay gave other answers than were seen.
    """
    path = work.config_path(given=work.config or str(work.repo.start))
    folder, redactor = posixpath.dirname(path), Redactor(known_secrets(work.repo))
    drafts_path = posixpath.join(folder, GOLDEN, "drafts.yaml")
    _check_the_place(work, path, drafts_path)
    words, shared = _without_variables(command, redactor, str(work.repo.root / folder))
    shared |= {"upstream": {"openai": base_url}} if base_url else {}
    with _environment({k: v for k, _, v in (each.partition("=") for each in command[: -len(words)])}):
        side = _loaded(work, path, {"app": {"run": shlex.join(words), **shared}, "golden": GOLDEN})[1].subject
        assert isinstance(side, ApplicationSide)
        models, routes = Models(work.scheduler, Budget()), side.code.routes
        observed = watch(side, models, redactor, user.say)
        found = findings_in(
            observed, words, redactor, lambda kind, texts: user.pick(kind, [*map(redactor.text, texts)])
        )
        traffic = ModelTraffic([c for own in found.conversations for turn in own for c in turn.traffic.calls])
        if home := precautions.home_for(observed, traffic, Files(work.tree)):
            shared["env"] = shared.get("env", {}) | home
            user.say(
                Phrase("It keeps its prompt in your home folder, so `env` gives each side a home of its own.")
            )
        hosts = shared.get("upstream", {}) | config.own_hosts(observed.calls)
        suite: dict[str, Any] = {
            "app": found.app | shared | ({"upstream": hosts} if hosts else {}),
            "golden": GOLDEN,
        }
        redactor = Redactor([*known_secrets(work.repo), *found.secrets.values()])
        tools = precautions.tools_in(traffic, Files(work.tree), folder, redactor)
        drafts = redactor.value([config.draft_of(each, tools) for each in found.conversations])
        model = config.judge_for(traffic.calls, routes) or (judge and {"provider": "openai"})
        if model and (judge or any("todays_answer" in each for each in drafts)):
            suite |= {"judge": model | ({"name": judge} if judge else {}), "no_worse": WHICH_IS_BETTER}
        is_proven = _prove(work, _loaded(work, path, suite), found, traffic, tools, user)
        keys = config.variables_used(observed.calls, routes)
    clock = precautions.clock_for(traffic, Files(work.tree), folder, observed.files_read)
    files = {path: config.config_text(suite, tools, clock), drafts_path: as_yaml(drafts)}
    automation = write_with_automation(work, files, [_loaded(work, path, suite)], path, keys)
    steps = [
        *_steps(path, drafts_path, suite, found, tools, clock, is_proven),
        *automation,
        *_last_steps(path),
    ]
    for line in (*(Phrase("Wrote {}", name) for name in files), *numbered_steps(steps)):
        user.say(line)
    return is_proven is not False


def _check_the_place(work: Workspace, path: str, drafts_path: str) -> None:
    for each in (each for each in (path, drafts_path) if os.path.lexists(work.repo.root / each)):
        raise UserError(f"{each} exists already", "Move it away to start again: nothing is overwritten.")
    if (work.repo.root / path).parent.resolve() != work.repo.start.resolve():
        raise UserError("the command runs in the config's folder", "Run promptreg in that folder.")


def _without_variables(
    command: Sequence[str], redactor: Redactor, folder: str
) -> tuple[list[str], dict[str, Any]]:
    """Move each leading NAME=VALUE to `env`, and make paths relative. No secret may reach the config."""
    start = next((n for n, word in enumerate(command) if not re.match(r"[A-Za-z_]\w*=", word)), None)
    if start is None:
        raise UserError("there is no command after --", "For example: promptreg init -- npm run dev")
    pairs = (each.partition("=") for each in command[:start])
    env = {k: f"${{{k}}}" if is_secret_name(k) or redactor.text(v) != v else v for k, _, v in pairs}
    env = {name: value for name, value in env.items() if name not in _ADDRESSES}
    words = [f".{w.removeprefix(folder)}" if w.startswith(folder + os.sep) else w for w in command[start:]]
    for word in words:
        if redactor.text(word) != word or is_secret_name(
            re.sub("-", "_", word.partition("=")[0]) * (word[:1] == "-")
        ):
            remedy = (
                "It would be written into the config. Give it to the application in an environment variable."
            )
            raise UserError("the command holds a key or a password", remedy)
    return words, {"env": env} if env else {}


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _loaded(work: Workspace, path: str, suite: dict[str, Any]) -> tuple[Suite, Variant]:
    return work.variants(work.tree.with_overlay({path: config.config_text(suite, [], None).encode()}), path)[
        0
    ]


def _prove(
    work: Workspace,
    loaded: tuple[Suite, Variant],
    found: Findings,
    traffic: ModelTraffic,
    tools: Sequence[precautions.Tool],
    user: User,
) -> bool | None:
    """Replay what was seen, and say whether the answers match. Returns None if the config was not tried."""
    for note in found.notes:
        user.say(note)
    if tools:
        user.say(Phrase("These tools were called: {}.", listed([each.name for each in tools], 20)))
        if not user.agrees("Replay the messages to prove the config? Those tools would run again."):
            user.say(Phrase("The config is UNPROVEN: it was not replayed, since the tools would run again."))
            return None
    is_live = precautions.sends_the_time(traffic)
    source = "on the model, since the prompt holds the time" if is_live else "from the cache"
    user.say(Phrase(f"Replaying {source} ..."))
    cases = [proof.as_case(each) | {"checks": [{"length": {"min": 1}}]} for each in found.conversations]
    with _environment(found.secrets):
        comparison = comparison_on(*loaded, cases, no_worse=None, judge=None)
        models = Models(work.scheduler, Budget())
        differences = [
            each.mapped(comparison.redactor.text)
            for each in proof.differences(comparison, found, models, is_live=is_live)
        ]
    messages = count(sum(map(len, found.conversations)), "message")
    if differences:
        lines = [
            Phrase("The config is NOT PROVEN: the replay differs."),
            *(Phrase("  {}", d) for d in differences),
        ]
    elif is_live:
        lines = [Phrase("The config runs: it answered {}. The answers could not be compared.", messages)]
    else:
        lines = [Phrase("The config is proven: a replay of {} gave the same answers.", messages)]
    for line in lines:
        user.say(line)
    return not differences


def _steps(
    path: str,
    drafts_path: str,
    suite: dict[str, Any],
    found: Findings,
    tools: Sequence[precautions.Tool],
    clock: str | None,
    is_proven: bool | None,
) -> Iterator[Phrase]:
    if is_proven is False:
        yield Phrase("Correct `app` in {} by what differs above. docs/applications.md has its keys.", path)
    if "body" in found.app or "before" in found.app:
        yield Phrase("Read `app` in {}: other values in the requests were copied as they were sent.", path)
    if found.secrets:
        yield Phrase(
            "Put {} in an ignored .env, with a test account's values.", listed(sorted(found.secrets))
        )
    if stubbed := [each.name for each in tools if each.stub]:
        yield Phrase("Uncomment the stub of each tool that must not run many times: {}.", listed(stubbed, 20))
    if others := [each.name for each in tools if not each.stub]:
        yield Phrase("No function was found for {}. If it does harm, see docs/stubs.md.", listed(others, 20))
    if clock:
        yield Phrase("The prompt holds the date. Uncomment `clock`, so that answers can be cached.")
    yield Phrase(
        "Review {} in {}: today's answer may be wrong.", count(len(found.conversations), "draft"), drafts_path
    )
    ways = "Add them there, or draft them with `promptreg suggest` or `promptreg import logs FILE`."
    if "no_worse" in suite:
        template = (
            f"Get {{}} or more: a judge compares the answers, and cannot block with fewer than {{}}. {ways}"
        )
        yield Phrase(template, count(FEWEST_CASES - len(found.conversations), "further case"), FEWEST_CASES)
    else:
        yield Phrase(
            "Give each case a check, and add cases. `promptreg import logs FILE` drafts them from traffic."
        )


def _last_steps(path: str) -> list[Phrase]:
    invocation = Invocation(config=None if path == CONFIG_NAME else path)
    return [
        Phrase("Get a verdict: {}", invocation.command("check")),
        Phrase("Once the cases have checks, run `{}`. Then commit the new files.", invocation.command("pin")),
    ]
