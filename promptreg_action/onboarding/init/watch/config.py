"""Writes the config and the draft cases for an application that was watched."""

import json
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import yaml

from promptreg_action.onboarding.init.drafts import expectation_for
from promptreg_action.onboarding.init.watch.findings import Turn
from promptreg_action.onboarding.init.watch.precautions import Tool, tools_called
from promptreg_action.onboarding.init.watch.proof import as_case
from promptreg_action.records import Answer
from promptreg_action.subjects.application.pointing import is_loopback
from promptreg_action.subjects.application.routes import OwnServer, Routes
from promptreg_action.subjects.application.session import Exchange


def config_text(suite: dict[str, Any], tools: Sequence[Tool], clock: str | None) -> str:
    text = yaml.safe_dump(
        json.loads(json.dumps({"suites": {"app": suite}})), sort_keys=False, allow_unicode=True, width=1000
    )
    if clock:
        offer = f"      # The date in the prompt defeats the cache. To fix it:\n      # {clock}\n"
        text = re.sub("(?m)^    golden:", lambda match: offer + match[0], text)
    if stubs := [f"    #   {each.stub}\n" for each in tools if each.stub]:
        text += "    # Tools run for real, many times over, unless they have a stub:\n    # stubs:\n"
        text += "".join(stubs)
    return text


def draft_of(turns: Sequence[Turn], tools: Sequence[Tool]) -> dict[str, Any]:
    called = [each.name for each in tools if any(each.name in tools_called(turn.traffic) for turn in turns)]
    checks = {"checks": [{"called": name} for name in called]} if called else {}
    return {**as_case(turns), **expectation_for(Answer(turns[-1].answer), "intent"), **checks, "draft": True}


def own_hosts(calls: Sequence[Exchange]) -> dict[str, None]:
    """Name the model hosts that no vendor is known for, as `upstream` takes them."""
    unknown = (each.upstream for each in calls if isinstance(each.upstream.protocol, OwnServer))
    return {urlsplit(each.endpoint).netloc: None for each in unknown}


def judge_for(calls: Sequence[Exchange], routes: Routes) -> dict[str, str] | None:
    """The application's own model judges, if promptreg can reach it in the same way."""
    upstream, call = calls[-1].upstream, calls[-1].call
    if not (
        upstream.protocol.is_always_routed and (upstream.is_the_vendors_own or upstream in routes.addressed)
    ):
        return None
    address = (
        {"base_url": upstream.endpoint}
        if upstream.settings.base_url and not upstream.is_the_vendors_own
        else {}
    )
    return {"provider": upstream.protocol.name, "name": call.model, **address}


def variables_used(calls: Sequence[Exchange], routes: Routes) -> set[str]:
    """Name the variables that held the key and the address of each model call, so that CI is given them."""
    found, user = set[str](), routes.user
    for each in calls:
        sent = {
            word
            for text in (*each.call.headers.values(), each.call.query)
            for word in re.split("[ =&]", text)
        }
        keys = {n for n in user.names() if re.search("KEY|TOKEN", n) and user(n) in sent}
        is_local = is_loopback(urlsplit(each.upstream.endpoint).hostname)
        found |= keys or set(each.upstream.protocol.key_names[: not is_local])
        found |= {name for name in each.upstream.variables if user(name) and not is_local}
    return found
