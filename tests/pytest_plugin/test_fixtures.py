"""`scripted_model`, `recorded_model` and `frozen_web`, with the real OpenAI SDK as the agent's client."""

import json
import re
import sys

from harness import REPOSITORY, calling, completion, http_server
from harness.hars import entry, har

AGENT = """\
import json, sys, urllib.request
from openai import OpenAI

TOOLS = [{"type": "function", "function": {"name": "open", "parameters": {"type": "object"}}}]

def answer(task):
    messages = [{"role": "user", "content": task}]
    with OpenAI(max_retries=0) as client:
        while True:
            reply = client.chat.completions.create(model="m", messages=messages, tools=TOOLS).choices[0].message
            if not reply.tool_calls:
                return reply.content
            call = reply.tool_calls[0]
            with urllib.request.build_opener().open(json.loads(call.function.arguments)["url"]) as page:
                result = {"role": "tool", "tool_call_id": call.id, "content": page.read().decode()}
            messages += [reply.model_dump(exclude_none=True), result]

if __name__ == "__main__":
    print(answer(sys.argv[1]))
"""
TESTS = """
import asyncio, os, socket, urllib.error, urllib.request
from contextlib import suppress
import openai, pytest
from my_agent import answer

def fetch(url, data=None, proxies=None):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler(proxies)).open(url, data) as page:
            return page.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code

def test_each_way_to_a_page_is_logged_once(frozen_web):
    own, fixed = frozen_web.url + "/hours.html", "http://127.0.0.1:PORT/hours.html"
    with socket.create_server(("127.0.0.1", PORT)):  # as a run would hold it
        assert [fetch(own), fetch(own, proxies={}), fetch(fixed)] == ["Open 9 to 5"] * 3
    assert fetch("https://shop.example/cart", b"mugs=2") == 404
    assert fetch("http://update.googleapis.com/service/update2/json") == ""  # as Chromium asks on its own
    seen = [(each.method, each.url, each.status, each.body) for each in frozen_web.requests]
    got = [("GET", url, 200, b"") for url in (own, own, fixed)]
    assert seen == [*got, ("POST", "https://shop.example/cart", 404, b"mugs=2")]

def test_a_file_of_turns_in_a_loop(scripted_model):
    model = scripted_model("hello.json")
    async def ask():
        async with openai.AsyncOpenAI(base_url=model.base_url, api_key=model.api_key) as client:
            return await client.responses.create(model=model.name, input="Hi")
    assert asyncio.run(ask()).output_text == "Hello" and model.requests[0]["input"] == "Hi"

def test_a_scripted_error(scripted_model):
    scripted_model([{"status": 401}])
    with pytest.raises(openai.AuthenticationError):
        answer("Hi")

def test_the_variables_are_put_back():
    assert os.environ["OPENAI_API_KEY"] == "a-real-key-123" and "HTTPS_PROXY" not in os.environ

def test_a_swallowed_departure(scripted_model):
    scripted_model([{"expect": "Goodbye", "text": "Bye"}])
    with suppress(openai.APIError):
        answer("Hi a-real-key-123")

def test_turns_left_over(scripted_model):
    scripted_model([{"text": "One"}, {"text": "Two"}])
    assert answer("Hi") == "One"

def test_a_model_that_is_never_asked(scripted_model):
    scripted_model([{"text": "One"}])

def test_a_missing_page(scripted_model, frozen_web):
    scripted_model([{"tool": "open", "args": {"url": "https://shop.example/mug"}}])
    with pytest.raises(urllib.error.HTTPError) as raised:
        answer("Hi")
    with raised.value:
        assert raised.value.code == 200

def test_another_prompt(recorded_model):
    answer(recorded_model("task/opening-hours").task + " Please.")

def test_bad_turns(scripted_model):
    scripted_model([{"txt": "One"}])

def test_no_such_recording(recorded_model):
    recorded_model("task/opening-hour")
"""
FAILURES = {
    "test_a_swallowed_departure": "The agent departs from its turns at turn 0: the newest tool result or user message",
    "test_turns_left_over": "turn 1: the agent stopped without asking for it",
    "test_a_model_that_is_never_asked": "stopped without asking",
    "test_a_missing_page": "404: https://shop.example/mug (this request is not frozen)",
    "test_another_prompt": "The agent departs from golden/recordings/task/opening-hours.json",
    "test_bad_turns": "unknown key 'txt'; did you mean 'text'?",
    "test_no_such_recording": "did you mean 'task/opening-hours'?",
}


def record(suite):
    def model(request):
        messages = json.loads(request.body)["messages"]
        opening = calling([{"tool": "open", "args": {"url": "http://library.example/hours"}}])
        request.reply(opening if len(messages) == 1 else completion(messages[-1]["content"]))

    with suite.provider(model), http_server(lambda request: request.reply(b"Open 9 to 5")) as upstream:
        suite.run("record", "--no-check", env={"LP_HTTP_PROXY": upstream.url}).expect(0)


def test_the_manuals_examples_pass_and_each_departure_fails_its_test(suite, run_pytest):
    suite.write("my_agent.py", AGENT)
    suite.settings(f"[agent]\ncommand = {json.dumps([sys.executable, '{suite}/my_agent.py', '{task}'])}")
    suite.write("cases/opening-hours.yaml", "task: When is the library open?\nassert: [{answer: 9 to 5}]")
    suite.write("fixtures/hours.html", "Open 9 to 5")
    record(suite)
    suite.write("fixtures/shop.har", har(entry("https://shop.example/mugs", "Blue mug: $12")))
    suite.write("hello.json", '[{"text": "Hello"}]')
    examples = re.findall(r"(?s)```python\n(.*?)```", (REPOSITORY / "docs/reference/pytest.md").read_text())
    suite.write("test_agent.py", "\n".join([*examples, TESTS.replace("PORT", str(suite.port))]))
    suite.write("../pytest.ini", "[pytest]\ntest_agent_suite = suite")
    suite.env["OPENAI_API_KEY"] = "a-real-key-123"

    ran = run_pytest("--tb=line", "-o", "junit_logging=all", "--show-capture=all")
    passing = {name for name, verdict in run_pytest.verdicts.items() if verdict == "PASS"}
    assert run_pytest.verdicts == dict.fromkeys(passing, "PASS") | dict.fromkeys(FAILURES, "FAIL"), str(ran)
    assert len(passing) == 6
    ran.expect(1, *FAILURES.values())
    assert "a-real-key-123" not in ran.out
