"""The keys of `app` in promptreg.yaml."""

from __future__ import annotations

import re
import shlex
from datetime import datetime, timezone
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from promptreg_action.checks.base import InvalidCheck
from promptreg_action.checks.selection import checked_path
from promptreg_action.suite.documents import plain
from promptreg_action.suite.model_settings import (
    ModelSettings,
    Name,
    Names,
    Prices,
    Section,
    Text,
    checked_address,
)

_Address = Annotated[Name, AfterValidator(checked_address)]
_SHELL_SYNTAX = {"&&", "||", "|", ";", ">", ">>", "<", "&", "2>&1"}
_HOST = re.compile(r"[\w-]+(\.[\w-]+)+(:\d+)?|[\w-]+:\d+", re.ASCII)
_OWN_ADDRESS = re.compile(
    r"http://(127\.0\.0\.1|localhost):(\{port\}|[1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3})(?=[/?]|$)"
)
PROXY = re.compile(r"(?<![${])\{proxy(?::([^{}]*))?\}")
STUB_NAME = re.compile(r"(.+\.(?:py|[cm]?[jt]sx?)):([\w$#.-]+)")
PLACEHOLDER = re.compile(r"\{\{\s*(?:\.\.\.)?(.*?)\s*\}\}")


def words_of(command: str) -> list[str]:
    return shlex.split(PLACEHOLDER.sub(r"{{\1}}", command))


def _protocols() -> dict[str, Any]:
    """Give the protocols by name. Only a config with an application has to import them."""
    from promptreg_action.protocols.registry import BY_NAME

    return BY_NAME


def _by_vendor(value: object) -> object:
    return {"openai": value} if isinstance(value, str) else value


def _with_known_keys(upstreams: dict[str, str | None]) -> dict[str, str | None]:
    for key in upstreams:
        if key not in _protocols() and not _HOST.fullmatch(key):
            raise ValueError(
                f"has the key '{key}'. It takes {', '.join(_protocols())}, "
                "or a host such as llm.example.com or localhost:8080"
            )
    return {key.lower(): url for key, url in upstreams.items()}


_ByKey = dict[str, _Address | None]
_Upstreams = Annotated[
    _ByKey, BeforeValidator(_by_vendor, json_schema_input_type=_ByKey | str), AfterValidator(_with_known_keys)
]


def _with_a_zone(written: str) -> str:
    try:
        moment = datetime.fromisoformat(written.replace("Z", "+00:00"))
    except ValueError:
        raise ValueError('must be a time such as "2026-03-02T09:00:00Z"') from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)).isoformat()


class ClockSettings(Section):
    """These settings fix the time that some of an application's files see."""

    at: Annotated[Name, AfterValidator(_with_a_zone)]
    files: Annotated[Names, Field(min_length=1)]


def _on_loopback(url: str) -> str:
    if not _OWN_ADDRESS.match(url):
        raise ValueError("must start with http://127.0.0.1:{port}, or with its usual port in place of {port}")
    return url


def _checked_selector(path: str) -> str:
    try:
        return checked_path(path)
    except InvalidCheck as invalid:
        raise ValueError(f"is a path {invalid.problem}") from invalid


def _with_valid_headers(headers: dict[str, str]) -> dict[str, str]:
    for name in (name for name in headers if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII)):
        raise ValueError(f"has '{name}', which is not the name of a header")
    return headers


_OwnUrl = Annotated[Name, AfterValidator(_on_loopback)]
_Selector = Annotated[Name, AfterValidator(_checked_selector)]
_Headers = Annotated[dict[str, Text], AfterValidator(_with_valid_headers)]


class HttpStep(Section):
    """A step is one request to an application's server."""

    url: _OwnUrl
    body: Annotated[Any, BeforeValidator(plain)] = None
    headers: _Headers = {}
    save: dict[str, _Selector] = {}

    @property
    def port(self) -> int | None:
        """Give the fixed port, or None for {port}."""
        return int(port) if (port := split_address(self.url)[1]).isdecimal() else None


def split_address(url: str) -> tuple[str, str, str]:
    """Give a server's host, its port as it is written, and the rest."""
    match = _OWN_ADDRESS.match(url)
    assert match
    return match[1], match[2], url[match.end() :]


class AppSettings(Section):
    """These settings say how to run an application, and give it a case."""

    run: Name | None = None
    call: Name | None = None
    start: Name | None = None
    before: list[HttpStep] = []
    url: _OwnUrl | None = None
    headers: _Headers = {}
    body: Annotated[Any, BeforeValidator(plain)] = None
    answer: _Selector | None = None
    save: dict[str, _Selector] = {}
    upstream: _Upstreams | None = None
    setup: Name | None = None
    reset: Name | None = None
    env: dict[str, Text] = {}
    clock: ClockSettings | None = None
    concurrency: int | None = Field(None, ge=1, le=256)
    requests_per_minute: float | None = Field(None, gt=0, allow_inf_nan=False)
    timeout: float = Field(120, gt=0, le=86400)
    retries: int = Field(4, ge=0, le=20)
    prices: Prices | None = None

    @field_validator("run", "start")
    @classmethod
    def _needs_no_shell(cls, command: str | None) -> str | None:
        words = words_of(command or "-") or [""]
        if re.match(r"\w+=|$", words[0]) or words[0] == "cd" or not _SHELL_SYNTAX.isdisjoint(words):
            raise ValueError("runs without a shell: put variables under `env`, and several steps in a script")
        return command

    @field_validator("call")
    @classmethod
    def _names_a_function(cls, name: str | None) -> str | None:
        if name and not re.fullmatch(r".+\.(py:\w[\w.]*|[cm]?[jt]sx?:[\w$]+)", name):
            raise ValueError(
                "must look like path/to/file.py:function, or the same for JavaScript or TypeScript"
            )
        return name

    @field_validator("env")
    @classmethod
    def _leaves_the_proxy_in_place(cls, variables: dict[str, str]) -> dict[str, str]:
        ours = {name for each in _protocols().values() if each.is_always_routed for name in each.variables}
        for name, value in variables.items():
            if name in ours and not PROXY.search(value):
                raise ValueError(
                    f"cannot set {name}, which leads to the proxy: give the address as `upstream`"
                )
        return variables

    @model_validator(mode="after")
    def _has_one_way_in(self) -> AppSettings:
        if [self.run, self.call, self.start].count(None) != 2:
            raise ValueError("needs exactly one of `run`, `call` and `start`")
        if bool(self.start) != bool(self.url):
            raise ValueError("needs `start` and `url` together")
        if self.url and self.body is None and not (self.before or PLACEHOLDER.search(self.url)):
            raise ValueError('needs a `body` for the server, such as {message: "{{ query }}"}')
        if not self.start and (self.before or self.headers or self.save):
            raise ValueError("has `before`, `headers` or `save`, which only a server takes")
        if len({step.port is None for step in self.steps}) > 1:
            raise ValueError("needs {port} either in every `url` or in none")
        if self.fixed_ports and "{port}" in str(self.start):
            raise ValueError("has {port} in `start`, and a fixed port in `url`")
        return self

    @model_validator(mode="after")
    def _names_known_upstreams(self) -> AppSettings:
        for match in (match for value in self.env.values() for match in PROXY.finditer(value)):
            if match[1] is not None and match[1] not in (*_protocols(), *self.hosts):
                raise ValueError(
                    f"has {match[0]} in `env`. After the colon, name one of {', '.join(_protocols())}, "
                    "or a host under `upstream`"
                )
        return self

    @property
    def steps(self) -> list[HttpStep]:
        """List a server's requests. The last one asks the query."""
        own = {"url": self.url, "body": self.body, "save": self.save}
        return [*self.before, HttpStep.model_construct(**own)] if self.url else []

    @property
    def fixed_ports(self) -> set[int]:
        return {step.port for step in self.steps if step.port}

    @property
    def upstreams(self) -> dict[str, str]:
        """Give the servers that are named for vendors."""
        return {key: url for key, url in (self.upstream or {}).items() if url and key in _protocols()}

    @property
    def hosts(self) -> dict[str, str | None]:
        """Give the hosts whose requests are rerouted, each with the server that stands in for it, if any."""
        return {key: url for key, url in (self.upstream or {}).items() if key not in _protocols()}

    def as_model(self) -> ModelSettings:
        """Give the settings that any provider has."""
        shared = {key: value for key, value in self if key in ModelSettings.model_fields}
        return ModelSettings.model_construct(
            provider="command", name=self.run or self.call or self.start, **shared
        )

    def with_test_settings_of(self, later: AppSettings) -> AppSettings:
        """An earlier revision must not reach the real database because the test settings are new."""
        limits = later.model_dump(include={"concurrency", "requests_per_minute", "retries"})
        own = {
            "env": later.env | self.env,
            "upstream": later.hosts | (self.upstream or {}) or None,
            "setup": self.setup or later.setup,
            "reset": self.reset or later.reset,
            "clock": later.clock,
        }
        if self.clock and later.clock:
            files = list(dict.fromkeys([*later.clock.files, *self.clock.files]))
            own["clock"] = later.clock.model_copy(update={"files": files})
        return self.model_copy(update={**limits, **own, "timeout": max(self.timeout, later.timeout)})
