"""Each wire format, plain and streamed, with the provider's own SDK as the client."""

import json

import openai
import pytest
from google import genai
from google.genai import errors, types
from harness import Suite

# On one worker, since each would start the server and load the SDKs' types again.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("sdks")]

TURNS = [
    *({"when": f"fail {status}", "status": status} for status in (401, 429, 500)),
    {
        "text": "Looking.",
        "calls": [{"tool": "look", "args": {"at": {"$extract": r"page \d"}}}, {"tool": "look", "args": {"at": "ø\n"}}],
        "usage": {"input": 7, "output": 3},
    },
    {"expect": "Founded", "text": {"$extract": r"Founded: (\d+)", "group": 1}},
]
CALLS = [{"at": "page 2"}, {"at": "ø\n"}]
RESULTS = ["Nothing", "Founded: 1987"]
SCHEMA = {"type": "object", "properties": {"at": {"type": "string"}}}
streaming = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    suite = Suite(tmp_path_factory.mktemp("wires"))
    turns = suite.write("turns.json", json.dumps(TURNS))
    with suite.serving("model", "--turns", turns, "--list", "one", "--list", "two") as url:
        yield url


@pytest.fixture
def open_ai(url):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0) as client:
        yield client


@pytest.fixture
def claude(url):
    import anthropic  # it takes two seconds, and `make test-fast` collects this file too

    with anthropic.Anthropic(base_url=url, api_key="none", max_retries=0) as client:
        yield client


@pytest.fixture(params=["v1", "v1beta"])
def google(url, request):
    options = {"base_url": url, "api_version": request.param}
    with genai.Client(api_key="none", vertexai=False, http_options=options) as client:
        yield client


@streaming
def test_openai_chat(open_ai, stream):
    def ask(messages):
        options = {"model": "m", "messages": messages, "tools": [{"type": "function", "function": tool}]}
        if not stream:
            return open_ai.chat.completions.create(**options)
        with open_ai.chat.completions.stream(**options, stream_options={"include_usage": True}) as events:
            return events.get_final_completion()

    tool = {"name": "look", "parameters": SCHEMA, "strict": True}
    messages = [{"role": "user", "content": "Read page 2"}]
    first = ask(messages)
    message = first.choices[0].message
    assert [json.loads(call.function.arguments) for call in message.tool_calls] == CALLS
    assert (message.content, first.usage.prompt_tokens, first.usage.completion_tokens) == ("Looking.", 7, 3)
    pairs = zip(message.tool_calls, RESULTS, strict=True)
    messages += [message, *({"role": "tool", "tool_call_id": call.id, "content": text} for call, text in pairs)]
    assert ask(messages).choices[0].message.content == "1987"


@streaming
@pytest.mark.parametrize("stored", [False, True])
def test_openai_responses(open_ai, stream, stored):
    def ask(given, **more):
        tools = [{"type": "function", "name": "look", "parameters": SCHEMA, "strict": False}]
        options = {"model": "m", "input": given, "instructions": "page 9", "tools": tools, **more}
        if not stream:
            return open_ai.responses.create(**options)
        with open_ai.responses.stream(**options) as events:
            deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
            assert "".join(deltas) == events.get_final_response().output_text
            return events.get_final_response()

    first = ask("Read page 2")
    calls = first.output[1:]
    assert [json.loads(call.arguments) for call in calls] == CALLS
    assert (first.output_text, first.usage.input_tokens, first.usage.output_tokens) == ("Looking.", 7, 3)
    pairs = zip(calls, RESULTS, strict=True)
    results = [{"type": "function_call_output", "call_id": call.call_id, "output": text} for call, text in pairs]
    if stored:
        second = ask(results, previous_response_id=first.id)
    else:
        second = ask([{"role": "user", "content": "Read page 2"}, *first.output, *results])
    assert second.output_text == "1987"


@streaming
def test_anthropic(claude, stream):
    def ask(messages):
        tools = [{"name": "look", "input_schema": SCHEMA}]
        options = {"model": "m", "max_tokens": 99, "system": "page 9", "messages": messages, "tools": tools}
        if not stream:
            return claude.messages.create(**options)
        with claude.messages.stream(**options) as events:
            return events.get_final_message()

    messages = [{"role": "user", "content": "Read page 2"}]
    first = ask(messages)
    text, *calls = first.content
    assert [call.input for call in calls] == CALLS
    assert (text.text, first.stop_reason) == ("Looking.", "tool_use")
    assert (first.usage.input_tokens, first.usage.output_tokens) == (7, 3)
    pairs = zip(calls, RESULTS, strict=True)
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": text} for call, text in pairs]
    messages += [{"role": "assistant", "content": first.content}, {"role": "user", "content": results}]
    assert ask(messages).content[0].text == "1987"


@streaming
def test_gemini(google, stream):
    chat = google.chats.create(model="m", config={"tools": [{"function_declarations": [{"name": "look"}]}]})

    def ask(message):
        return list(chat.send_message_stream(message))[-1] if stream else chat.send_message(message)

    first = ask("Read page 2")
    assert [call.args for call in first.function_calls] == CALLS
    assert (first.usage_metadata.prompt_token_count, first.usage_metadata.candidates_token_count) == (7, 3)
    results = [types.Part.from_function_response(name="look", response={"result": text}) for text in RESULTS]
    assert ask(results).text == "1987"


def test_model_lists_and_free_counts(open_ai, claude, google):
    assert [model.id for model in open_ai.models.list()] == ["one", "two"]
    assert [(model.id, model.type) for model in claude.models.list()] == [("one", "model"), ("two", "model")]
    assert [model.name for model in google.models.list()] == ["models/one", "models/two"]
    assert (open_ai.models.retrieve("x").id, claude.models.retrieve("x").id) == ("x", "x")
    assert google.models.get(model="x").name == "models/x"
    assert google.models.count_tokens(model="m", contents="a" * 400).total_tokens > 100
    assert claude.messages.count_tokens(model="m", messages=[{"role": "user", "content": "a" * 400}]).input_tokens > 100


@streaming
@pytest.mark.parametrize(
    ("status", "name", "kind", "google_status"),
    [
        (401, "AuthenticationError", "authentication_error", "UNAUTHENTICATED"),
        (429, "RateLimitError", "rate_limit_error", "RESOURCE_EXHAUSTED"),
        (500, "InternalServerError", "api_error", "INTERNAL"),
    ],
)
def test_errors(open_ai, claude, google, stream, status, name, kind, google_status):
    import anthropic

    text, said = f"fail {status}", f"scripted error {status}"
    messages = [{"role": "user", "content": text}]
    with pytest.raises(getattr(openai, name)) as caught:
        open_ai.chat.completions.create(model="m", messages=messages, stream=stream)
    assert said in caught.value.body["message"]
    with pytest.raises(getattr(openai, name), match=said):
        open_ai.responses.create(model="m", input=text, stream=stream)
    with pytest.raises(getattr(anthropic, name), match=said) as caught:
        claude.messages.create(model="m", max_tokens=9, messages=messages, stream=stream)
    assert (caught.value.body["type"], caught.value.body["error"]["type"]) == ("error", kind)
    with pytest.raises(errors.APIError, match=said) as caught:
        list(
            (google.models.generate_content_stream if stream else google.models.generate_content)(
                model="m", contents=text
            )
        )
    assert (caught.value.code, caught.value.status) == (status, google_status)


@streaming
def test_gemini_interactions(google, stream):
    def ask(given, **more):
        """Its id, its calls and its text."""
        tools = [{"type": "function", "name": "look"}]
        answer = google.interactions.create(model="m", input=given, tools=tools, stream=stream, **more)
        if stream:
            *events, last = answer
            texts = [event.delta.text for event in events if getattr(getattr(event, "delta", None), "text", None)]
            return last.interaction.id, [e.step for e in events if e.event_type == "step.start"][1:], "".join(texts)
        return answer.id, answer.steps[1:], answer.steps[0].content[0].text

    first, calls, text = ask("Read page 2")
    assert ([call.name for call in calls], text) == (["look", "look"], "Looking.")
    pairs = zip(calls, RESULTS, strict=True)
    results = [{"type": "function_result", "call_id": call.id, "result": text} for call, text in pairs]
    assert ask(results, previous_interaction_id=first)[2] == "1987"
