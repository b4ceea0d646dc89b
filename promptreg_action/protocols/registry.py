"""The protocols that the proxy knows."""

import re

from promptreg_action.protocols.anthropic import ANTHROPIC
from promptreg_action.protocols.base import Format, Json, Protocol
from promptreg_action.protocols.bedrock import BEDROCK
from promptreg_action.protocols.gemini import GEMINI, VERTEX
from promptreg_action.protocols.ollama import OLLAMA
from promptreg_action.protocols.openai import AZURE, COMPATIBLE, OPENAI

PROTOCOLS: tuple[Protocol, ...] = (OPENAI, ANTHROPIC, AZURE, GEMINI, VERTEX, BEDROCK, OLLAMA, *COMPATIBLE)

BY_NAME = {protocol.name: protocol for protocol in PROTOCOLS if protocol.variables}
FORMATS = [each for protocol in PROTOCOLS for each in protocol.formats]
_UNREADABLE = Format()
_LIST_OF_MODELS = re.compile(r".*/models(/.+)?|/api/(tags|version|ps)|/")


def format_of(path: str, body: Json) -> Format:
    """Go by the route and not by the host, since most vendors offer another's format too."""
    return next((each for each in FORMATS if each.fits(path, body)), _UNREADABLE)


def describes_the_server(method: str, path: str) -> bool:
    """Say whether the request only asks which models there are."""
    return path == "/api/show" or (method in ("GET", "HEAD") and bool(_LIST_OF_MODELS.fullmatch(path)))
