"""A conversation in which a model calls tools. Old results shrink, so that a long one does not resend every page."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from test_agent.core.settings import Model
from test_agent.core.text import clip
from test_agent.gateway.lenient import arguments, objects, text_of
from test_agent.gateway.wires import openai_responses
from test_agent.llm import clients

_WHOLE_TURNS = 3
_SHRUNK = 175
_SECONDS = 180.0


class ToolDefinition(NamedTuple):
    name: str
    description: str
    schema: Mapping[str, Any]


class ChatCall(NamedTuple):
    tool: str
    args: Any  # an object, unless the model wrote something else
    id: str | None


class _Turn(NamedTuple):
    reply: Any  # as the provider sent it, since it may hold a signature that must come back
    calls: Sequence[ChatCall]
    results: list[str]  # one for each call, or else our words in reply to its own


class Chat:
    def __init__(self, client: Any, name: str, system: str, task: str) -> None:
        self._client, self._name, self._system, self._task = client, name, system, task
        self._turns: list[_Turn] = []

    async def next(self, tools: Sequence[ToolDefinition]) -> tuple[str, Sequence[ChatCall]]:
        """The model's words and calls. `answer` must follow before the next. Raises `NoAnswer`."""
        recent = len(self._turns) - _WHOLE_TURNS
        turns = [
            turn._replace(results=[clip(result, _SHRUNK) for result in turn.results]) if at < recent else turn
            for at, turn in enumerate(self._turns)
        ]
        text, reply, calls = await clients.answer(lambda: self._send(turns, tools), _SECONDS)
        self._turns.append(_Turn(reply, calls, []))
        return text, calls

    def answer(self, *results: str) -> None:
        self._turns[-1].results.extend(result.encode(errors="replace").decode() for result in results)

    async def _send(self, turns: Sequence[_Turn], offered: Sequence[ToolDefinition]) -> tuple[str, Any, list[ChatCall]]:
        raise NotImplementedError


class _Gemini(Chat):
    async def _send(self, turns: Sequence[_Turn], offered: Sequence[ToolDefinition]) -> tuple[str, Any, list[ChatCall]]:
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
            for name, description, schema in offered
        ]
        config = types.GenerateContentConfig(
            system_instruction=self._system,
            tools=[types.Tool(function_declarations=declared)],
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )
        for _ in range(clients.TRIES):  # Gemini garbles a call now and then
            response = await self._client.models.generate_content(model=self._name, contents=contents, config=config)
            candidate = next(iter(response.candidates or ()), None)
            why = (
                candidate.finish_reason
                if candidate
                else response.prompt_feedback and response.prompt_feedback.block_reason
            )
            if why != "MALFORMED_FUNCTION_CALL":
                break
        if not candidate or not (content := candidate.content) or not content.parts:
            if why != "STOP":
                raise clients.NoAnswer(f"the provider withheld it: {getattr(why, 'value', why)}")
            return "", types.Content(role="model", parts=[types.Part(text="…")]), []  # the API refuses an empty turn
        asked = (part.function_call for part in content.parts if part.function_call)
        text = "".join(part.text or "" for part in content.parts if not part.thought)
        return text, content, [ChatCall(each.name or "", each.args or {}, each.id) for each in asked]


class _Compatible(Chat):
    async def _send(self, turns: Sequence[_Turn], offered: Sequence[ToolDefinition]) -> tuple[str, Any, list[ChatCall]]:
        messages = [{"role": "system", "content": self._system}, {"role": "user", "content": self._task}]
        for reply, calls, results in turns:
            pairs = zip(calls, results, strict=False)
            answers = [{"role": "tool", "tool_call_id": call.id or "", "content": text} for call, text in pairs]
            messages += [reply, *(answers or [{"role": "user", "content": results[0]}])]
        tools = [
            {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}
            for name, description, schema in offered
        ]
        response = await self._client.chat.completions.create(model=self._name, messages=messages, tools=tools)
        # Servers differ in what they put where, so the SDK's types are not relied on.
        (choice, *_) = response.to_dict(exclude_none=True, warnings=False)["choices"]
        reply = {key: value for key, value in choice["message"].items() if value not in ([], "")} | {
            "role": "assistant"
        }
        if choice.get("finish_reason") == "content_filter" or "refusal" in reply:
            raise clients.NoAnswer(f"the provider withheld it: {reply.get('refusal', 'content_filter')}")
        asked = [(each.get("function", {}), each.get("id")) for each in reply.get("tool_calls", ())]
        calls = [ChatCall(str(each.get("name")), arguments(each.get("arguments")), own) for each, own in asked]
        text = text_of(reply.get("content"))
        return text, reply if calls else reply | {"content": text or "…"}, calls


class _Responses(Chat):
    """OpenAI's newer models take tools only here."""

    async def _send(self, turns: Sequence[_Turn], offered: Sequence[ToolDefinition]) -> tuple[str, Any, list[ChatCall]]:
        items = [{"role": "user", "content": self._task}]
        for output, calls, results in turns:
            pairs = zip(calls, results, strict=False)
            answers = [
                {"type": "function_call_output", "call_id": call.id or "", "output": text} for call, text in pairs
            ]
            items += [*output, *(answers or [{"role": "user", "content": results[0]}])]
        # A strict tool, which is the default here, may have no optional argument.
        tools = [
            {"type": "function", "name": name, "description": description, "parameters": schema, "strict": False}
            for name, description, schema in offered
        ]
        # With nothing stored, the reasoning travels in the items, encrypted.
        response = await self._client.responses.create(
            model=self._name, instructions=self._system, input=items, tools=tools, store=False
        )
        body = response.to_dict(exclude_none=True, warnings=False)
        reply, output = openai_responses.reply(body), objects(body.get("output"))
        if reply.error or (reply.stop_reason and not reply.calls):
            raise clients.NoAnswer(reply.error or f"the provider withheld it: {reply.stop_reason}")
        asked = (item for item in output if item.get("type") == "function_call")
        calls = [
            ChatCall(str(item.get("name")), arguments(item.get("arguments")), item.get("call_id")) for item in asked
        ]
        said_nothing = [{"role": "assistant", "content": "…"}]  # the API refuses reasoning that nothing follows
        return reply.text or "", output if calls or reply.text else said_nothing, calls


@asynccontextmanager
async def chat(model: Model, system: str, task: str) -> AsyncIterator[Chat]:
    """`model` is one behind the gateway."""
    classes: dict[str, type[Chat]] = {"gemini": _Gemini, "openai": _Responses}
    async with (clients.gemini if model.provider == "gemini" else clients.compatible)(model, _SECONDS) as client:
        yield classes.get(model.provider, _Compatible)(client, model.name, system, task)
