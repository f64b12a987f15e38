"""A small agent whose requests never change: it reads a page, and asks its model about that."""

import json
import os
import sys
from urllib.request import urlopen


def ask(messages):
    body = {"model": "scripted", "messages": messages, "tools": [{"type": "function", "function": {"name": "open"}}]}
    with urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode()) as response:
        return json.load(response)["choices"][0]["message"]


messages = [{"role": "system", "content": f"You work in\n{os.getcwd()}"}, {"role": "user", "content": sys.argv[1]}]
while "tool_calls" in (message := ask(messages)):
    [call] = message["tool_calls"]
    with urlopen(json.loads(call["function"]["arguments"])["url"]) as page:
        messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": page.read().decode()}]
print(message["content"])
