"""Every provider. Making one is cheap: nothing is loaded or started until a call must be made."""

from importlib import import_module

from promptreg_action.providers.base import Provider
from promptreg_action.suite.model_settings import ModelSettings

# The module and the class of each. Only those that a run uses are imported.
PROVIDERS = {
    "openai": "openai_chat:OpenAIProvider",
    "openai:responses": "openai_responses:ResponsesProvider",
    "anthropic": "anthropic_messages:AnthropicProvider",
    "litellm": "litellm_models:LiteLLMProvider",
    "local": "local:LocalProvider",
    "python": "workers:FunctionProvider",
    "command": "workers:CommandProvider",
}


def provider_class(settings: ModelSettings) -> type[Provider]:
    name = settings.provider if settings.api == "chat" else f"{settings.provider}:{settings.api}"
    module, _, attribute = PROVIDERS[name].partition(":")
    found: type[Provider] = getattr(import_module(f"{__name__}.{module}"), attribute)
    return found
