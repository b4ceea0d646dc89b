"""The five providers. Making one is cheap: nothing is loaded or started until a call must be made."""

from promptreg_action.providers.anthropic_messages import AnthropicProvider
from promptreg_action.providers.base import Provider
from promptreg_action.providers.local import LocalProvider
from promptreg_action.providers.openai_chat import OpenAIProvider
from promptreg_action.providers.workers import CommandProvider, PythonProvider

PROVIDERS: dict[str, type[Provider]] = {
    "openai": OpenAIProvider,
    "anthropic": AnthropicProvider,
    "local": LocalProvider,
    "python": PythonProvider,
    "command": CommandProvider,
}
