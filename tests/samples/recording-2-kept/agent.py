"""A small agent whose request never changes: it passes its task on to its model."""

import json
import os
import sys
from urllib.request import urlopen

body = {"model": "scripted", "messages": [{"role": "user", "content": sys.argv[1]}]}
with urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode()) as response:
    print(json.load(response)["choices"][0]["message"]["content"])
