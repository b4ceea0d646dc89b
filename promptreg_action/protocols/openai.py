"""OpenAI, and the vendors that offer its formats at addresses of their own."""

import re

from promptreg_action.protocols.base import Protocol, Stateless
from promptreg_action.protocols.openai_chat import CHAT
from promptreg_action.protocols.openai_responses import RESPONSES


class OpenAI(Protocol):
    """This protocol is OpenAI's own API."""

    name = "openai"
    formats = (CHAT, RESPONSES, Stateless("/(?:embeddings|moderations|completions|rerank|input_tokens)"))
    default_url = "https://api.openai.com/v1"
    variables = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
    is_always_routed = True
    address_ending = "/v1"
    hosts, paths = r"([a-z]+\.)?api\.openai\.com", "/v1/"
    key_names = ("OPENAI_API_KEY",)

    def route(self, path: str) -> str:
        """Some clients expect /v1 in the base URL, and some add it."""
        return "/" + path.removeprefix("v1/").removeprefix("v1/")


class Azure(Protocol):
    """This protocol is Azure's, which serves OpenAI's and Anthropic's formats."""

    name = "azure"
    variables = ("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE")
    hosts = (
        r"[a-z0-9-]+\.(openai\.azure|cognitiveservices\.azure|services\.ai\.azure|api\.cognitive\.microsoft)"
        r"\.(com|us|cn)"
    )
    paths = "/+(openai|anthropic|models|api/projects/[^/]+/openai)/"  # the same hosts serve speech and search
    key_names = ("AZURE_OPENAI_API_KEY", "AZURE_API_KEY")
    key_parameters = ("api-key",)


class Compatible(Protocol):
    """This protocol is that of any vendor who offers OpenAI's formats at its own host."""

    def __init__(self, name: str, hosts: tuple[str, ...], key_names: tuple[str, ...] = ()) -> None:
        self.name, self.hosts, self.key_names = name, "|".join(map(re.escape, hosts)), key_names


class OpenRouter(Compatible):
    """OpenRouter offers OpenAI's formats under /api/."""

    paths = "/api/"


OPENAI, AZURE = OpenAI(), Azure()
COMPATIBLE = (
    OpenRouter("openrouter", ("openrouter.ai",), ("OPENROUTER_API_KEY",)),
    Compatible("groq", ("api.groq.com",), ("GROQ_API_KEY",)),
    Compatible("mistral", ("api.mistral.ai", "codestral.mistral.ai"), ("MISTRAL_API_KEY",)),
    Compatible("deepseek", ("api.deepseek.com",), ("DEEPSEEK_API_KEY",)),
    Compatible(
        "together", ("api.together.xyz", "api.together.ai"), ("TOGETHER_API_KEY", "TOGETHER_AI_API_KEY")
    ),
    Compatible("xai", ("api.x.ai",), ("XAI_API_KEY",)),
)
