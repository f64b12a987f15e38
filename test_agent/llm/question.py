"""Asking a model one question, perhaps about a picture, for an answer in words or in JSON."""

import base64
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from test_agent.core.settings import Model
from test_agent.llm import clients
from test_agent.llm.clients import NoAnswer


class Question(NamedTuple):
    system: str
    text: str
    schema: Mapping[str, Any] | None = None
    png: bytes | None = None
    seconds: float = clients.CALL_SECONDS


async def ask(model: Model, question: Question) -> str:
    """`model` is one behind the gateway. Raises `NoAnswer`."""
    call = _ask_gemini if model.provider == "gemini" else _ask_compatible
    return await clients.answer(lambda: call(model, question), question.seconds)


async def ask_for_json(model: Model, question: Question) -> dict[str, Any]:
    text = await ask(model, question)
    try:
        # A server that ignores the schema tends to wrap its JSON in words or a fence.
        return {**json.loads(found[0] if (found := re.search(r"(?s)\{.*\}", text[:100_000])) else text)}
    except (ValueError, TypeError, RecursionError):
        raise NoAnswer(f"the answer is not a JSON object: {text or 'it is empty'}") from None


async def _ask_gemini(model: Model, question: Question) -> str:
    from google.genai import types

    config = types.GenerateContentConfig(
        system_instruction=question.system or None,
        response_mime_type="application/json" if question.schema else None,
        response_json_schema=question.schema,
        automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
    )
    parts = [types.Part.from_bytes(data=question.png, mime_type="image/png")] if question.png else []
    asked = types.Content(role="user", parts=[*parts, types.Part(text=question.text)])
    async with clients.gemini(model, question.seconds) as client:
        response = await client.models.generate_content(model=model.name, contents=asked, config=config)
    content = response.candidates[0].content if response.candidates else None
    return "".join(part.text or "" for part in (content and content.parts) or () if not part.thought)


async def _ask_compatible(model: Model, question: Question) -> str:
    content: Any = question.text
    if question.png:
        picture = {"url": f"data:image/png;base64,{base64.b64encode(question.png).decode()}"}
        content = [{"type": "image_url", "image_url": picture}, {"type": "text", "text": content}]
    messages: Any = [{"role": "system", "content": question.system}] if question.system else []
    more: dict[str, Any] = {}
    if question.schema:
        schema = {"name": "answer", "schema": dict(question.schema), "strict": True}
        more["response_format"] = {"type": "json_schema", "json_schema": schema}
    async with clients.compatible(model, question.seconds) as client:
        asked: Any = [*messages, {"role": "user", "content": content}]
        response = await client.chat.completions.create(model=model.name, messages=asked, **more)
    return (response.choices[0].message.content or "") if response.choices else ""
