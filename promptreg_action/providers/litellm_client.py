"""Sends a request through LiteLLM, with promptreg's own deadline and retries."""

import asyncio
import json
import os
from importlib import import_module
from typing import Any

from promptreg_action.api_keys import is_secret_name
from promptreg_action.protocols.http_errors import HttpError
from promptreg_action.providers.client import Client, HttpReply
from promptreg_action.providers.dotenv_files import dotenv_files
from promptreg_action.providers.endpoints import Endpoint

# Or importing it would download a price list, and load any .env file, tracked or not.
_QUIET_IMPORT = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MODE": "PRODUCTION"}


class LiteLLMClient(Client):
    """This client hands requests to LiteLLM."""

    def __init__(self, provider: Endpoint) -> None:
        super().__init__(provider)
        access, base_url = provider.access, self.settings.base_url
        options = {"api_base": base_url and access.filled(base_url), "api_key": access.key}
        self._options = {k: v for k, v in {**options, "extra_headers": access.headers()}.items() if v}
        self._added = _QUIET_IMPORT | _dotenv_variables(provider)
        self._added = {name: value for name, value in self._added.items() if name not in os.environ}
        os.environ.update(self._added)  # where LiteLLM and the cloud vendors' libraries look
        self._litellm: Any = import_module("litellm")
        vars(self._litellm)["suppress_debug_info"] = True  # it would go to stdout

    async def exchange(self, body: dict[str, Any]) -> HttpReply | HttpError:
        try:
            return HttpReply(200, await asyncio.wait_for(self._completion(body), self.settings.timeout))
        except (asyncio.TimeoutError, self._litellm.Timeout):
            raise asyncio.TimeoutError from None
        except Exception as error:  # each vendor's library raises its own
            headers = getattr(error, "litellm_response_headers", None) or {}
            message = str(error).partition("Traceback (most recent call last)")[0]
            if isinstance(error, self._litellm.ContextWindowExceededError):
                return HttpError("too_long", message)
            if isinstance(error, self._litellm.ContentPolicyViolationError):
                return HttpError("refused", message)
            return HttpReply(getattr(error, "status_code", None) or 400, message, headers)

    async def _completion(self, body: dict[str, Any]) -> str:
        # A copy, because it edits the messages and tools that it is given.
        arguments = {
            "timeout": self.settings.timeout,
            "max_retries": 0,
            **self._options,
            **json.loads(json.dumps(body)),
        }
        response = await self._litellm.acompletion(**arguments)
        if not body.get("stream"):
            return json.dumps(response.model_dump(warnings=False))
        return "".join(
            [f"data: {json.dumps(chunk.model_dump(warnings=False))}\n\n" async for chunk in response]
        )

    async def close(self) -> None:
        await self._litellm.close_litellm_async_clients()
        for name in self._added:
            os.environ.pop(name, None)


def _dotenv_variables(provider: Endpoint) -> dict[str, str]:
    """Read `.env`, without a vendor whose key is in the real environment: a key goes with its own address."""
    vendors = {name.partition("_")[0] for name, value in os.environ.items() if value and is_secret_name(name)}
    files = reversed(dotenv_files(provider.snapshot.repo, provider.origin.folder))
    return {
        name: value for file in files for name, value in file.items() if name.partition("_")[0] not in vendors
    }
