"""The keys of `model` in promptreg.yaml, and the types that other sections share."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator

from promptreg_action.suite.documents import as_text
from promptreg_action.suite.provider_registry import HOSTED, PROVIDERS


def _text(value: object) -> object:
    return as_text(value) or value


def as_list(value: object) -> object:
    return [] if value is None else value if isinstance(value, list) else [value]


# Each json_schema_input_type says what may be written, for editors.
Text = Annotated[str, BeforeValidator(_text, json_schema_input_type=str | float)]
Name = Annotated[Text, Field(min_length=1)]
Names = Annotated[list[Name], BeforeValidator(as_list, json_schema_input_type=Text | list[Text] | None)]
if TYPE_CHECKING:
    ProviderName = str
else:
    ProviderName = Literal[tuple(PROVIDERS)]
VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")


def checked_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an address such as http://127.0.0.1:11434/v1")
    if VARIABLE.search(url.partition("?")[0]):
        raise ValueError("can take a ${VARIABLE} only in its query string")
    return url


class Section(BaseModel):
    """A section of the config is frozen, and refuses keys that it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Prices(Section):
    """Each price is for a million tokens."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)
    cached_input: float | None = Field(None, ge=0, allow_inf_nan=False)
    cache_write: float | None = Field(None, ge=0, allow_inf_nan=False)


class ModelSettings(Section):
    """These settings name a model, and say how to reach it."""

    provider: ProviderName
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
    setup: Name | None = None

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
            raise ValueError(f"applies only to the {', '.join(HOSTED[:-1])} and {HOSTED[-1]} providers")
        return value

    @field_validator("setup")
    @classmethod
    def _own_code_only(cls, setup: str | None, info: ValidationInfo) -> str | None:
        if setup and info.data.get("provider") not in ("python", "command"):
            raise ValueError("applies only to the python and command providers")
        return setup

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
        return url and checked_address(url)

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
