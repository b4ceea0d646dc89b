"""Any model that LiteLLM reaches, such as those on Bedrock and Vertex, which sign their requests."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING

from promptreg_action.providers.openai_chat import OpenAIProvider

if TYPE_CHECKING:
    from promptreg_action.providers.client import Client


class LiteLLMProvider(OpenAIProvider):
    """LiteLLM takes and gives OpenAI's chat format."""

    @property
    def key_names(self) -> tuple[str, ...]:
        return ()

    @property
    def endpoint(self) -> str:
        return (self.settings.base_url or self.settings.name.partition("/")[0]).partition("?")[0].rstrip("/")

    def connect(self) -> Client:
        if not find_spec("litellm"):
            remedy = (
                "Install promptreg's `litellm` extra. In .pre-commit-config.yaml, give the hook "
                "`additional_dependencies: ['.[litellm]']`; give the Action `extras: litellm`."
            )
            raise self.refusal("the litellm provider needs LiteLLM", remedy, "provider")
        if self.settings.api_key_env and not self.access.key:
            raise self.access.missing_key()
        from promptreg_action.providers.litellm_client import LiteLLMClient

        return LiteLLMClient(self)
