"""The two SDKs, set up for a model behind the gateway. Each takes seconds to import, and is loaded on first use."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, TypeVar

import httpx2

from test_agent.core.settings import Model
from test_agent.gateway.retry_after import retry_after
from test_agent.gateway.versions import has_version, with_version

if TYPE_CHECKING:
    import openai
    from google.genai.client import AsyncClient

CALL_SECONDS = 60.0
TRIES = 3  # for a 429, a 5xx or a failed connection
_PAUSE = 0.5

T = TypeVar("T")


class NoAnswer(Exception):
    """The model failed, or did not say the sort of thing that was asked for."""


async def answer(call: Callable[[], Awaitable[T]], seconds: float) -> T:
    """Make a call, of which each try may take that long. Raises `NoAnswer`.

    The SDKs' own retries are off: Google's ignores how long the provider asks us to wait, and OpenAI's knows no
    `retryDelay`.
    """
    clock = asyncio.get_running_loop().time
    deadline, tries = clock() + TRIES * seconds + 30, 0
    while True:
        tries += 1
        try:
            async with asyncio.timeout_at(deadline):
                return await call()
        except Exception as error:  # the SDKs raise their own errors, their HTTP libraries' and pydantic's
            pause = _pause_after(error, tries)
            if pause is None or clock() + pause >= deadline:
                raise NoAnswer(str(error) or type(error).__name__) from None
        await asyncio.sleep(pause)


def _pause_after(error: Exception, tries: int) -> float | None:
    """None if another try is not due."""
    if tries == TRIES:
        return None
    if isinstance(response := getattr(error, "response", None), httpx2.Response):
        if response.status_code < 500 and response.status_code not in (408, 409, 429):
            return None
        return max(retry_after(response.headers, response.text) or 0.0, _PAUSE * tries)
    return _PAUSE * tries if any(isinstance(each, httpx2.TransportError) for each in (error, error.__cause__)) else None


@asynccontextmanager
async def gemini(model: Model, seconds: float) -> "AsyncIterator[AsyncClient]":
    from google.genai import Client, types

    async with httpx2.AsyncClient(trust_env=False) as http:  # the machine's proxy is not for loopback
        options = types.HttpOptions(
            base_url=model.base_url,
            api_version="" if has_version(model.base_url or "") else "v1beta",
            timeout=int(seconds * 1000),
            httpx_async_client=http,
            client_args={"trust_env": False},
        )
        client = Client(api_key=model.key, vertexai=False, http_options=options)
        yield client.aio


@asynccontextmanager
async def compatible(model: Model, seconds: float) -> "AsyncIterator[openai.AsyncOpenAI]":
    import openai

    # Anthropic and Ollama take OpenAI's format under /v1.
    url = with_version(model.base_url or "", "/v1" if model.provider in ("anthropic", "ollama") else "")
    async with httpx2.AsyncClient(trust_env=False) as http:
        yield openai.AsyncOpenAI(base_url=url, api_key=model.key, timeout=seconds, max_retries=0, http_client=http)
