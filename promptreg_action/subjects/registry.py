"""Every kind of subject and every provider. Only those that a run uses are imported."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from promptreg_action.providers.base import Provider
from promptreg_action.subjects.base import Definition, Subject
from promptreg_action.suite.model_settings import ModelSettings

# A suite's subject is the first whose test it meets.
SUBJECTS: dict[str, Callable[[Definition], object]] = {
    "subjects.application.subject:Application": lambda suite: suite.settings.app,
    "subjects.provider_code:ProviderCode": lambda suite: provider_class(suite.model).runs_repository_code,
    "subjects.prompt:PromptSubject": lambda suite: True,
}
PROVIDERS = {
    "openai": "providers.openai_chat:OpenAIProvider",
    "openai:responses": "providers.openai_responses:ResponsesProvider",
    "anthropic": "providers.anthropic_messages:AnthropicProvider",
    "litellm": "providers.litellm_models:LiteLLMProvider",
    "local": "providers.local:LocalProvider",
    "python": "subjects.workers.providers:FunctionProvider",
    "command": "subjects.workers.providers:CommandProvider",
}


def _load(name: str) -> Any:
    module, _, attribute = name.partition(":")
    return getattr(import_module(f"promptreg_action.{module}"), attribute)


def provider_class(settings: ModelSettings) -> type[Provider]:
    name = settings.provider if settings.api == "chat" else f"{settings.provider}:{settings.api}"
    found: type[Provider] = _load(PROVIDERS[name])
    return found


def subject_for(definition: Definition) -> Subject:
    subject: Subject = _load(next(name for name, fits in SUBJECTS.items() if fits(definition)))(definition)
    return subject
