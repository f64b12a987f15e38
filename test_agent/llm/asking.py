"""Asking a model one question, for an answer in JSON. Each SDK takes seconds to import, and is loaded on first use."""

import asyncio
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from test_agent.core.settings import Model
from test_agent.gateway.versions import has_version, with_version

CALL_SECONDS = 60.0
TRIES = 3  # for a 429, a 5xx or a failed connection


class Question(NamedTuple):
    system: str
    text: str
    schema: Mapping[str, Any]


class NoAnswer(Exception):
    """The model failed, or said something else than a JSON object."""


async def ask_for_json(model: Model, question: Question) -> dict[str, Any]:
    """`model` is one behind the gateway."""
    try:
        async with asyncio.timeout(TRIES * CALL_SECONDS + 30):
            text = await (_ask_gemini if model.provider == "gemini" else _ask_compatible)(model, question)
    except Exception as error:  # the SDKs raise their own errors, their HTTP libraries' and pydantic's
        raise NoAnswer(str(error) or type(error).__name__) from None
    try:
        # A server that ignores the schema tends to wrap its JSON in words or a fence.
        return {**json.loads(found[0] if (found := re.search(r"(?s)\{.*\}", text[:100_000])) else text)}
    except (ValueError, TypeError, RecursionError):
        raise NoAnswer(f"the answer is not a JSON object: {text or 'it is empty'}") from None


async def _ask_gemini(model: Model, question: Question) -> str:
    import httpx2
    from google import genai
    from google.genai import types

    async with httpx2.AsyncClient(trust_env=False) as http:  # the machine's proxy is not for loopback
        options = types.HttpOptions(
            base_url=model.base_url,
            api_version="" if has_version(model.base_url or "") else "v1beta",
            timeout=int(CALL_SECONDS * 1000),
            retry_options=types.HttpRetryOptions(attempts=TRIES),
            httpx_async_client=http,
            client_args={"trust_env": False},
        )
        config = types.GenerateContentConfig(
            system_instruction=question.system,
            response_mime_type="application/json",
            response_json_schema=question.schema,
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )
        client = genai.Client(api_key=model.key, vertexai=False, http_options=options)
        response = await client.aio.models.generate_content(model=model.name, contents=question.text, config=config)
    content = response.candidates[0].content if response.candidates else None
    return "".join(part.text or "" for part in (content and content.parts) or () if not part.thought)


async def _ask_compatible(model: Model, question: Question) -> str:
    import httpx2
    import openai

    async with httpx2.AsyncClient(trust_env=False) as http:
        # Anthropic and Ollama take OpenAI's format under /v1.
        url = with_version(model.base_url or "", "/v1" if model.provider in ("anthropic", "ollama") else "")
        client = openai.AsyncOpenAI(
            base_url=url, api_key=model.key, timeout=CALL_SECONDS, max_retries=TRIES - 1, http_client=http
        )
        response = await client.chat.completions.create(
            model=model.name,
            messages=[{"role": "system", "content": question.system}, {"role": "user", "content": question.text}],
            response_format={
                "type": "json_schema",
                "json_schema": {"name": "answer", "schema": dict(question.schema), "strict": True},
            },
        )
    return (response.choices[0].message.content or "") if response.choices else ""
