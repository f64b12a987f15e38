"""A small agent whose requests never change: it reads a page, and asks its model about that in streams."""

import json
import os
import sys
from urllib.request import urlopen


def ask(messages):
    body = {"model": "scripted", "messages": messages, "stream": True, "user": str(os.getpid())}
    with urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode()) as response:
        events = [json.loads(line[5:]) for line in response if line.startswith(b"data: {")]
    return {"role": "assistant", "content": "".join(event["choices"][0]["delta"]["content"] for event in events)}


urlopen(os.environ["OPENAI_BASE_URL"] + "/embeddings", json.dumps({"input": sys.argv[1]}).encode()).close()
messages = [{"role": "system", "content": f"You work in\n{os.getcwd()}"}, {"role": "user", "content": sys.argv[1]}]
while (message := ask(messages))["content"].startswith("Open "):
    with urlopen(message["content"].removeprefix("Open ")) as page:
        messages += [message, {"role": "user", "content": page.read().decode()}]
print(message["content"])
