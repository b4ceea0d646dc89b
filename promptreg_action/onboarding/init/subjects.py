"""Decides what the first suites test: a promptfoo suite, an application, or prompts."""

import re
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from promptreg_action.errors import UserError, suggest
from promptreg_action.onboarding.init.candidates import own_files
from promptreg_action.onboarding.init.datasets import Dataset
from promptreg_action.onboarding.init.prompts import FoundPrompt, prompt_at, prompt_functions
from promptreg_action.onboarding.init.servers import FoundApp
from promptreg_action.onboarding.init.suites import Pair, clear_pairs
from promptreg_action.phrase import Phrase
from promptreg_action.suite.files import Files

MOST_LISTED = 20
TO_WATCH = "To test a whole application, give its usual command: `{}promptreg init -- COMMAND`."
# Gets a question and its options. Gives the index of one, or None if there is nobody to ask.
Ask = Callable[[str, Sequence[str]], int | None]


class Choices(NamedTuple):
    """These are the choices that the user made. The rest is guessed."""

    prompt: str | None
    app: str | None
    golden: str | None
    queries: str | None
    model: dict[str, Any]
    judge: str | None
    ask: Ask


def promptfoo_config(files: Files, choices: Choices) -> str | None:
    """Find the promptfoo config to import, unless the user has chosen something else."""
    configs = own_files(files.snapshot, (".yaml", ".yml", ".json"))
    found = [path for path in configs if re.search(r"(^|/)promptfooconfig[^/]*$", path)]
    if not found or choices.prompt or choices.app or choices.golden or choices.queries:
        return None
    commands = [f"promptreg import promptfoo {path}" for path in found]
    return found[_one_of(commands, "Which promptfoo config should be imported?", choices.ask, "Run one of:")]


def subjects(
    files: Files, prompts: list[FoundPrompt], apps: list[FoundApp], datasets: list[Dataset], choices: Choices
) -> list[Pair] | FoundApp:
    if choices.app:
        return _app_at(apps, choices.app)
    usable = [each for each in apps if not each.obstacles]
    if choices.prompt:
        prompts, usable = [prompt_at(files, choices.prompt)], []
    elif len(usable) == 1 and "start" in usable[0].settings:
        return usable[0]
    elif pairs := clear_pairs(prompts, datasets):
        return pairs[:1] if choices.golden or choices.queries else pairs
    if len(usable) == 1 and len(prompts) != 1:
        return usable[0]
    options: list[FoundApp | FoundPrompt] = (
        [*prompts] if len(prompts) == 1 and not usable[1:] else [*usable, *prompts]
    )
    if not options:
        raise _nothing_found(files, apps)
    flags = [
        f"--{'app' if isinstance(each, FoundApp) else 'prompt'} {_quoted(each.address)}" for each in options
    ]
    lead = " ".join(
        [
            *map(str, not_chosen([a for a in apps if a.obstacles])),
            TO_WATCH.format(""),
            "Or run `promptreg init` again with one of:",
        ]
    )
    chosen = options[_one_of(flags, "What should be tested?", choices.ask, lead)]
    if isinstance(chosen, FoundApp):
        return chosen
    return [
        max((Pair(chosen, each) for each in datasets), key=lambda p: p.affinity, default=Pair(chosen, None))
    ]


def _nothing_found(files: Files, apps: Sequence[FoundApp]) -> UserError:
    functions = [f"--prompt {_quoted(each)}" for each in islice(prompt_functions(files), MOST_LISTED)]
    remedy = [
        TO_WATCH.format(""),
        "Or name the prompt: --prompt FILE, FILE:KEY or FILE:CONSTANT. If it is written inside a function, "
        "test that function with --app FILE:FUNCTION, or move the text to a constant.",
        *map(str, not_chosen(apps)),
        *["If one of these functions returns the prompt, run `promptreg init` with it:"] * bool(functions),
    ]
    error = UserError("found no prompt in the files that git sees", " ".join(remedy))
    error.options = functions
    return error


def not_chosen(apps: Sequence[FoundApp]) -> list[Phrase]:
    return [
        Phrase(
            "There is an application at {}{}.",
            each.address,
            f", but {'; '.join(each.obstacles)}" * bool(each.obstacles),
        )
        for each in apps[:2]
    ]


def _quoted(word: str) -> str:
    return word if re.fullmatch(r"[\w./:@-]+", word) else f"'{word}'"


def _one_of(options: list[str], question: str, ask: Ask, lead: str) -> int:
    if (index := ask(question, options) if options[1:] else 0) is not None:
        return index
    lines = [
        *options[:MOST_LISTED],
        *[f"and {len(options) - MOST_LISTED} more"] * (len(options) > MOST_LISTED),
    ]
    error = UserError(f"there are {len(options)} candidates, so nothing was written", lead)
    error.options = lines
    raise error


def _app_at(apps: list[FoundApp], address: str) -> FoundApp:
    if found := next(
        (each for each in apps if address in (each.address, each.address.partition(":")[0])), None
    ):
        return found
    if re.fullmatch(r".+\.(py|[cm]?[jt]sx?):[\w$.]+", address):
        return FoundApp(address, {"call": address})
    remedy = (
        suggest(address, [each.address for each in apps]) if apps else "Name a function, as FILE:FUNCTION."
    )
    raise UserError(f"found no application at '{address}'", f"{remedy} {TO_WATCH.format('')}")
