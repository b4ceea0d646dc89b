"""Joins the model settings in a prompt's file with the config's, which win."""

from promptreg_action.suite.model_settings import ModelSettings
from promptreg_action.suite.prompts.parts import ModelHints

_NOT_PARAMS = ("model", "messages", "system", "stream")
_SHAPE_THE_ANSWER = (
    *(
        "max_tokens",
        "max_completion_tokens",
        "temperature",
        "top_p",
        "top_k",
        "stop",
        "seed",
        "reasoning_effort",
    ),
    *("frequency_penalty", "presence_penalty", "response_format", "tools", "tool_choice"),
)


def with_hints(model: ModelSettings, hints: ModelHints) -> ModelSettings:
    params = {key: value for key, value in hints.params.items() if key not in _NOT_PARAMS}
    if model.provider == "anthropic" and "stop" in params:
        params["stop_sequences"] = params.pop("stop")
    if model.provider == "litellm":  # others could name a server, a key or a file
        params = {key: value for key, value in params.items() if key in _SHAPE_THE_ANSWER}
    if model.provider == "local":  # others would reach transformers, and some of those load code
        params = {k: v for k, v in params.items() if k in ("max_tokens", "temperature", "top_p", "top_k")}
    removed = {key for key in params if model.params.get(key, ...) is None}
    params = {key: value for key, value in {**params, **model.params}.items() if key not in removed}
    name = hints.name or ""
    if not model.base_url and model.provider in (
        "openai",
        "anthropic",
    ):  # openai/gpt-4o is a gateway's name for it
        name = name.removeprefix(f"{model.provider}/")
    return model.model_copy(update={"name": model.name or name, "params": params})
