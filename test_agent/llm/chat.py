"""A conversation in which a model calls tools. Old results shrink, so that a long one does not resend every page."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from test_agent.core.settings import Model
from test_agent.core.text import clip
from test_agent.gateway.conversation import arguments
from test_agent.llm import clients

_WHOLE_TURNS = 3
_SHRUNK = 160
_SECONDS = 180.0


class Offer(NamedTuple):
    name: str
    description: str
    schema: Mapping[str, Any]


class Call(NamedTuple):
    tool: str
    args: Any  # an object, unless the model wrote something else
    id: str | None


class _Turn(NamedTuple):
    reply: Any  # as the provider sent it, since it may hold a signature that must come back
    calls: Sequence[Call]
    results: list[str]  # one for each call, or else our words in reply to its own


class Chat:
    def __init__(self, client: Any, name: str, system: str, task: str, offers: Sequence[Offer]) -> None:
        self._client, self._name, self._system, self._task, self._offers = client, name, system, task, offers
        self._turns: list[_Turn] = []

    async def next(self) -> tuple[str, Sequence[Call]]:
        """The model's words and calls. `answer` must follow before the next. Raises `NoAnswer`."""
        recent = len(self._turns) - _WHOLE_TURNS
        turns = [
            turn._replace(results=[clip(result, _SHRUNK) for result in turn.results]) if at < recent else turn
            for at, turn in enumerate(self._turns)
        ]
        async with clients.answering(_SECONDS):
            text, reply, calls = await self._send(turns)
        self._turns.append(_Turn(reply, calls, []))
        return text, calls

    def answer(self, *results: str) -> None:
        self._turns[-1].results.extend(result.encode(errors="replace").decode() for result in results)

    async def _send(self, turns: Sequence[_Turn]) -> tuple[str, Any, list[Call]]:
        raise NotImplementedError


class _Gemini(Chat):
    async def _send(self, turns: Sequence[_Turn]) -> tuple[str, Any, list[Call]]:
        from google.genai import types

        contents = [types.Content(role="user", parts=[types.Part(text=self._task)])]
        for reply, calls, results in turns:
            parts = [
                types.Part(
                    function_response=types.FunctionResponse(id=call.id, name=call.tool, response={"output": text})
                )
                for call, text in zip(calls, results, strict=False)
            ]
            contents += [reply, types.Content(role="user", parts=parts or [types.Part(text=results[0])])]
        declared = [
            types.FunctionDeclaration(name=name, description=description, parameters_json_schema=schema)
            for name, description, schema in self._offers
        ]
        config = types.GenerateContentConfig(
            system_instruction=self._system,
            tools=[types.Tool(function_declarations=declared)],
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )
        response = await self._client.models.generate_content(model=self._name, contents=contents, config=config)
        content = response.candidates[0].content if response.candidates else None
        if not content or not content.parts:  # the API refuses an empty turn
            return "", types.Content(role="model", parts=[types.Part(text="…")]), []
        asked = (part.function_call for part in content.parts if part.function_call)
        text = "".join(part.text or "" for part in content.parts if not part.thought)
        return text, content, [Call(each.name or "", each.args or {}, each.id) for each in asked]


class _Compatible(Chat):
    async def _send(self, turns: Sequence[_Turn]) -> tuple[str, Any, list[Call]]:
        messages = [{"role": "system", "content": self._system}, {"role": "user", "content": self._task}]
        for reply, calls, results in turns:
            pairs = zip(calls, results, strict=False)
            answers = [{"role": "tool", "tool_call_id": call.id or "", "content": text} for call, text in pairs]
            messages += [reply, *(answers or [{"role": "user", "content": results[0]}])]
        tools = [
            {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}
            for name, description, schema in self._offers
        ]
        response = await self._client.chat.completions.create(model=self._name, messages=messages, tools=tools)
        message = response.choices[0].message
        calls = [
            Call(each.function.name, arguments(each.function.arguments), each.id) for each in message.tool_calls or ()
        ]
        reply = {key: value for key, value in message.to_dict(exclude_none=True).items() if value not in ([], "")}
        return (
            message.content or "",
            reply | {"role": "assistant"} | ({} if calls else {"content": message.content or "…"}),
            calls,
        )


@asynccontextmanager
async def chat(model: Model, system: str, task: str, offers: Sequence[Offer]) -> AsyncIterator[Chat]:
    """`model` is one behind the gateway."""
    is_gemini = model.provider == "gemini"
    async with (clients.gemini if is_gemini else clients.compatible)(model, _SECONDS) as client:
        yield (_Gemini if is_gemini else _Compatible)(client, model.name, system, task, offers)
