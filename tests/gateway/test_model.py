"""`test-agent model`, with each provider's own SDK as the client."""

import json

import openai
import pytest
from google import genai
from google.genai import errors, types

TURNS = [
    {"when": "Give it a title", "text": "A title"},
    {
        "calls": [{"tool": "look", "args": {"at": [{"$extract": r"page \d"}]}}, {"tool": "look"}],
        "usage": {"input": 7, "output": 3},
    },
    {"expect": "Founded", "text": {"$extract": r"Founded\D+(?P<year>\d+)", "group": "year"}},
]
USER = {"role": "user", "content": "Read page 1, no, page 2"}
TOOLS = [{"type": "function", "function": {"name": "look"}}]


def chat(url, messages, **options):
    with openai.OpenAI(base_url=url, api_key="none", max_retries=0) as client:
        return client.chat.completions.create(model="m", messages=messages, **options)


@pytest.mark.parametrize("version", ["", "/v1"])
def test_openai_chat(suite, version):
    with suite.model(TURNS) as base:
        url, messages = base + version, [{"role": "system", "content": "page 9"}, USER]
        first = chat(url, messages, tools=TOOLS)
        assert chat(url, messages, tools=TOOLS) == first
        calls = first.choices[0].message.tool_calls
        assert [json.loads(call.function.arguments) for call in calls] == [{"at": ["page 2"]}, {}]
        assert (first.usage.total_tokens, first.choices[0].finish_reason) == (10, "tool_calls")
        result = {"role": "tool", "tool_call_id": calls[0].id, "content": [{"type": "text", "text": "Founded: 1987"}]}
        second = chat(url, [*messages, first.choices[0].message, result])
        assert second.choices[0].message.content == "1987"
        assert second.usage.total_tokens > 0
        assert chat(url, [{"role": "system", "content": "Give it a title"}]).choices[0].message.content == "A title"


@pytest.mark.parametrize("version", ["v1", "v1beta"])
def test_gemini(suite, version):
    with suite.model(TURNS) as url:
        client = genai.Client(api_key="none", vertexai=False, http_options={"base_url": url, "api_version": version})
        config = {"system_instruction": "page 9", "tools": [{"function_declarations": [{"name": "look"}]}]}
        contents = [types.UserContent(USER["content"])]
        first = client.models.generate_content(model="m", contents=contents, config=config)
        assert [call.args for call in first.function_calls] == [{"at": ["page 2"]}, {}]
        assert first.usage_metadata.total_token_count == 10
        result = types.Part.from_function_response(name="look", response={"result": "Founded\n1987"})
        contents += [first.candidates[0].content, types.UserContent([result])]
        assert client.models.generate_content(model="m", contents=contents, config=config).text == "1987"
        with pytest.raises(errors.ClientError, match="did not offer the tool") as caught:
            client.models.generate_content(model="m", contents="page 1")
        assert caught.value.status == "INVALID_ARGUMENT"


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["no such thing"], "turn 0: $extract"),
        (["page 1"], "turn 0: the agent did not offer the tool 'look'"),
        (["Founded 1", "", "Closed"], "turn 1: the newest tool result or user message does not match 'Founded'"),
        (["", "", "", "", ""], "turn 2: the agent made a call after the last turn"),
    ],
)
def test_a_mismatch_with_the_script_names_the_turn(suite, texts, message):
    messages = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]
    with suite.model(TURNS) as url, pytest.raises(openai.BadRequestError) as caught:
        chat(url, messages)
    assert message in caught.value.body["message"]
    assert message in suite.served.err


def test_status_times_delay_and_file(suite):
    (suite.outside / "answer.txt").write_text("From a file")
    turns = [{"status": 429, "times": 2, "text": {"$file": "answer.txt"}}, {"delay": 300, "text": "late"}]
    with suite.model(turns) as url:
        for _ in range(2):
            with pytest.raises(openai.RateLimitError):
                chat(url, [USER])
        assert chat(url, [{"role": "user", "content": "x" * 3_000_000}]).choices[0].message.content == "From a file"
        with pytest.raises(openai.APITimeoutError):
            chat(url, [USER, {"role": "assistant", "content": ""}, USER], timeout=1)
        with pytest.raises(openai.BadRequestError, match="not in this wire format"):
            chat(url, [{"content": "no role"}])
        with pytest.raises(openai.BadRequestError, match="nested deeper than the limit of 200"):
            chat(url, [USER | {"extra": json.loads("[" * 200 + "]" * 200)}])
    assert suite.served.expect(143).err == ""


def test_a_bad_turn_script(suite):
    suite.write("turns.json", '[\n{"text": "a"},\nnope]')
    suite.run("model", "--turns", "turns.json").expect(2, "turns.json:3: is not valid JSON")
