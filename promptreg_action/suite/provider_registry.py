"""Every provider, under the name that a config gives it."""

from typing import NamedTuple


class Entry(NamedTuple):
    """An entry says where a provider's class is, and whether the provider is hosted."""

    address: str  # of its class
    is_hosted: bool = False  # it takes `base_url`, `api_key_env` and `headers`


PROVIDERS = {
    "openai": Entry("providers.openai_chat:OpenAIProvider", is_hosted=True),
    "anthropic": Entry("providers.anthropic_messages:AnthropicProvider", is_hosted=True),
    "litellm": Entry("providers.litellm_models:LiteLLMProvider", is_hosted=True),
    "local": Entry("providers.local:LocalProvider"),
    "python": Entry("subjects.workers.providers:FunctionProvider"),
    "command": Entry("subjects.workers.providers:CommandProvider"),
}
RESPONSES_API = Entry("providers.openai_responses:ResponsesProvider", is_hosted=True)  # for `api: responses`
HOSTED = [name for name, entry in PROVIDERS.items() if entry.is_hosted]
