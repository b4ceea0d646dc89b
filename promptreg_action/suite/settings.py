"""The keys of promptreg.yaml and their types."""

from __future__ import annotations

import re
import shlex
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator

from promptreg_action.suite.documents import as_text, plain


def _text(value: object) -> object:
    return as_text(value) or value


def _listed(value: object) -> object:
    return [] if value is None else value if isinstance(value, list) else [value]


def _sources(value: object) -> object:
    entries = value if isinstance(value, list) else [] if value is None else [value]
    for entry in entries:
        kind, written = (
            next(iter(entry.items())) if isinstance(entry, dict) and len(entry) == 1 else ("user", entry)
        )
        if kind not in ("system", "developer", "user", "assistant", "command") or not as_text(written):
            raise ValueError("must be a file, {ROLE: FILE}, {command: ...}, or a list of them")
        if kind == "command":
            shlex.split(str(written))
    return entries


def _share(value: object) -> object:
    if isinstance(value, str):
        raise ValueError("must be a share from 0 to 1, without quotes or %, such as 0.1 for 10%")
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise ValueError("must be a share from 0 to 1, such as 0.1 for 10%")
    return value


# Each json_schema_input_type says what may be written, for editors.
Text = Annotated[str, BeforeValidator(_text, json_schema_input_type=str | float)]
Name = Annotated[Text, Field(min_length=1)]
Names = Annotated[list[Name], BeforeValidator(_listed, json_schema_input_type=Text | list[Text] | None)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_share)]
_Source = str | dict[Literal["system", "developer", "user", "assistant", "command"], str]
Sources = Annotated[
    list[Name | dict[str, Name]],
    Field(min_length=1),
    BeforeValidator(_sources, json_schema_input_type=_Source | list[_Source]),
]
HOSTED = ("openai", "anthropic", "litellm")
VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Prices(_Section):
    """For a million tokens."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)
    cached_input: float | None = Field(None, ge=0, allow_inf_nan=False)
    cache_write: float | None = Field(None, ge=0, allow_inf_nan=False)


class ModelSettings(_Section):
    provider: Literal["openai", "anthropic", "litellm", "local", "python", "command"]
    name: Text = ""  # the prompt's file may name it
    api: Literal["chat", "responses"] = "chat"
    base_url: Name | None = None
    api_key_env: Name | None = None
    headers: dict[str, Text] = {}
    params: dict[str, Any] = {}
    concurrency: int | None = Field(None, ge=1, le=256)
    requests_per_minute: float | None = Field(None, gt=0, allow_inf_nan=False)
    timeout: float = Field(120, gt=0, le=86400)
    retries: int = Field(4, ge=0, le=20)
    prices: Prices | None = None

    @field_validator("name")
    @classmethod
    def _names_a_function(cls, name: str, info: ValidationInfo) -> str:
        path, _, function = name.rpartition(":")
        if info.data.get("provider") == "python" and not (path.endswith(".py") and function.isidentifier()):
            raise ValueError("must look like path/to/file.py:function")
        return name

    @field_validator("base_url", "api_key_env", "headers")
    @classmethod
    def _hosted_only(cls, value: Any, info: ValidationInfo) -> Any:
        if value and info.data.get("provider") not in HOSTED:
            raise ValueError("applies only to the openai, anthropic and litellm providers")
        return value

    @field_validator("api")
    @classmethod
    def _openai_only(cls, api: str, info: ValidationInfo) -> str:
        if api != "chat" and info.data.get("provider") != "openai":
            raise ValueError("applies only to the openai provider")
        return api

    @field_validator("headers")
    @classmethod
    def _can_be_sent(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not (
                re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name)
                and (name + value).isascii()
                and value.isprintable()
            ):
                raise ValueError(f"holds '{name}', whose name or value HTTP does not allow")
            if re.fullmatch(r"(Bearer )?(\$[A-Z_]\w*|\$?\{\{.*\}\})", value):
                raise ValueError(f"would send '{name}' as it is written; write a variable as ${{NAME}}")
        return headers

    @field_validator("base_url")
    @classmethod
    def _is_an_address(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "")
        if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0):
            raise ValueError("must be an address such as http://127.0.0.1:11434/v1")
        if VARIABLE.search((url or "").partition("?")[0]):
            raise ValueError("can take a ${VARIABLE} only in its query string")
        return url

    @field_validator("api_key_env")
    @classmethod
    def _is_a_variable(cls, name: str | None) -> str | None:
        if name and not name.isidentifier():
            raise ValueError("must be the name of an environment variable, without $, and never the key")
        return name

    @field_validator("params")
    @classmethod
    def _leaves_the_request_alone(cls, params: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        taken = sorted(
            params.keys()
            & {"model", "messages", "system", *["input"] * (info.data.get("api") == "responses")}
        )
        if taken and info.data.get("provider") in HOSTED:
            raise ValueError(f"cannot set '{taken[0]}': promptreg builds that part of the request")
        return params


class JudgePromptFiles(_Section):
    judge: Name | None = None
    grounded_in: Name | None = None
    same_meaning_as: Name | None = None
    compare: Name | None = None
    recheck: Name | None = None


class JudgeSettings(ModelSettings):
    name: Name
    prompt_version: Literal[1] = 1  # the default never changes, so that an upgrade changes no grade
    prompts: JudgePromptFiles = Field(default_factory=JudgePromptFiles)


def _increase(value: object) -> object:
    if isinstance(value, bool | str):
        raise ValueError("must be a number, without quotes or %, such as 0.25 for 25% more")
    return value


_Increase = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_increase)]


class IncreaseSettings(_Section):
    tokens: _Increase | None = None
    cost: _Increase | None = None
    latency: _Increase | None = None


PerturbationKind = Literal["apostrophes", "lower", "upper", "typo", "spaces"]


class PerturbationSettings(_Section):
    kinds: Annotated[
        list[PerturbationKind],
        Field(min_length=1),
        BeforeValidator(_listed, json_schema_input_type=PerturbationKind | list[PerturbationKind]),
    ] = list(get_args(PerturbationKind))
    protect: Names = []


def _switched(value: object) -> object:
    return {} if value is True else None if value is False else value


class RedactSettings(_Section):
    patterns: Names = []
    fields: Names = []

    @field_validator("patterns")
    @classmethod
    def _compile(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"holds an invalid regex: {error}") from error
        return patterns


class VariantSettings(_Section):
    """What shapes the answers and the cases. Each revision has its own."""

    prompt: Sources
    golden: Names = []  # a .prompt.yml file brings its own
    columns: dict[str, Names] = {}
    query_as: Name | None = None
    vars: Annotated[dict[str, Any], BeforeValidator(plain)] = {}
    model: ModelSettings
    template: Literal["jinja", "format", "nunjucks", "none"] = "jinja"
    watch: Names = []
    checks: Any = None  # read with the cases' own, as is `calls_match`
    calls_match: Any = None
    judge: JudgeSettings | None = None
    no_worse: Name | None = None
    intent_field: Name = "intent"
    clarify_tool: Name | None = None
    execute: Name | None = None
    slices: Names = []
    noise: Annotated[
        PerturbationSettings | None,
        BeforeValidator(_switched, json_schema_input_type=PerturbationSettings | bool | None),
    ] = None
    redact: RedactSettings = Field(default_factory=RedactSettings)

    def with_limits_of(self, later: VariantSettings) -> VariantSettings:
        """A server's limits are today's, whichever revision asks it."""
        own, theirs = self.model, later.model
        if own.provider not in HOSTED or (own.provider, own.base_url) != (theirs.provider, theirs.base_url):
            return self
        limit = {
            "concurrency": theirs.concurrency,
            "requests_per_minute": theirs.requests_per_minute,
            "timeout": max(own.timeout, theirs.timeout),
            "retries": max(own.retries, theirs.retries),
        }
        return self.model_copy(update={"model": own.model_copy(update=limit)})


class SuiteSettings(VariantSettings):
    strict_json: bool = False
    critical: Names | None = None
    threshold: Share = 0.1
    thresholds: dict[str, Share] = {}
    min_score: dict[str, Share] = {}
    min_broken: int = Field(1, ge=1, strict=True)
    max_increase: IncreaseSettings = Field(default_factory=IncreaseSettings)
    known_failures: Names = []
    repeat: int = Field(1, ge=1, le=100)
    confirm: bool = True
    block_on_warning: bool = False
    require_significance: bool = False
    max_age_days: float = Field(30, gt=0)
    max_calls: int | None = Field(None, ge=0)
    freeze: bool = True
    unrecorded: Literal["live", "error"] = "live"
    training: Names = []
    held_out: Names = []
    blame_calls: int | None = Field(None, ge=0)
    blame_seconds: float = Field(10, gt=0, le=86400)


class CacheSettings(_Section):
    max_age_days: float = Field(default=180, gt=0)
    max_mb: float = Field(default=500, gt=0)


class ConfigFile(_Section):
    cache: CacheSettings = Field(default_factory=CacheSettings)
    version: int = 1
    suites: Annotated[dict[str, SuiteSettings], Field(min_length=1)]
