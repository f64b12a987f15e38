"""The two SDKs, set up for a model behind the gateway. Each takes seconds to import, and is loaded on first use."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from test_agent.core.settings import Model
from test_agent.gateway.versions import has_version, with_version

if TYPE_CHECKING:
    import openai
    from google.genai.client import AsyncClient

CALL_SECONDS = 60.0
TRIES = 3  # for a 429, a 5xx or a failed connection


class NoAnswer(Exception):
    """The model failed, or did not say the sort of thing that was asked for."""


@asynccontextmanager
async def answering(seconds: float) -> AsyncIterator[None]:
    """Around a call, of which each try may take that long."""
    try:
        async with asyncio.timeout(TRIES * seconds + 30):
            yield
    except Exception as error:  # the SDKs raise their own errors, their HTTP libraries' and pydantic's
        raise NoAnswer(str(error) or type(error).__name__) from None


@asynccontextmanager
async def gemini(model: Model, seconds: float) -> "AsyncIterator[AsyncClient]":
    import httpx2
    from google import genai
    from google.genai import types

    async with httpx2.AsyncClient(trust_env=False) as http:  # the machine's proxy is not for loopback
        options = types.HttpOptions(
            base_url=model.base_url,
            api_version="" if has_version(model.base_url or "") else "v1beta",
            timeout=int(seconds * 1000),
            retry_options=types.HttpRetryOptions(attempts=TRIES),
            httpx_async_client=http,
            client_args={"trust_env": False},
        )
        client = genai.Client(api_key=model.key, vertexai=False, http_options=options)
        yield client.aio


@asynccontextmanager
async def compatible(model: Model, seconds: float) -> "AsyncIterator[openai.AsyncOpenAI]":
    import httpx2
    import openai

    # Anthropic and Ollama take OpenAI's format under /v1.
    url = with_version(model.base_url or "", "/v1" if model.provider in ("anthropic", "ollama") else "")
    async with httpx2.AsyncClient(trust_env=False) as http:
        yield openai.AsyncOpenAI(
            base_url=url, api_key=model.key, timeout=seconds, max_retries=TRIES - 1, http_client=http
        )
