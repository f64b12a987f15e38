"""Paths into JSON, spelt as jq spells them."""

import json
import re

from test_agent.core.exact_json import STRING

Step = str | int | None  # None is `[]`, every item
JsonPath = tuple[Step, ...]

_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_STEP = rf"\.(?P<name>{_NAME})|\.(?P<quoted>{STRING})|\.?\[(?P<inside>{STRING}|[0-9]+|)\]"


def show(path: JsonPath) -> str:
    text = ""
    for step in path:
        if isinstance(step, str) and re.fullmatch(_NAME, step):
            text += f".{step}"
        else:
            text += f"[{'' if step is None else json.dumps(step, ensure_ascii=False)}]"
    return text if text.startswith(".") else f".{text}"


def parse(text: str) -> JsonPath:
    if text == ".":
        return ()
    steps = list(re.finditer(_STEP, text))
    if not text.startswith(".") or "".join(step[0] for step in steps) != text:
        raise ValueError(f'contains {text!r}, which is not a path such as .[].age, .rows[0] or .["a key"]')
    return tuple(step["name"] or json.loads(step["quoted"] or step["inside"] or "null") for step in steps)
