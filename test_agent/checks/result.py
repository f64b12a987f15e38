"""Finding a script's JSON result in its output."""

import json
import re
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from test_agent.core import exact_json

_MOST_TRIES = 5000


class Result(NamedTuple):
    value: Any
    text: str


def find_result(output: str) -> Result:
    """The JSON value that starts a line and runs to the end. What stands before it is the script's log."""
    text = output.strip()
    text = text[_start(text) :]
    if text[:1].isspace():
        raise exact_json.JsonError("no value starts a line")
    return Result(exact_json.loads(text), text)


def _start(text: str) -> int:
    """Walk back, line by line, until the brackets balance. A JSON string never spans lines."""
    end, depth = len(text), 0
    while end > 0:
        start = text.rfind("\n", 0, end) + 1
        if start == 0:
            break
        bare = exact_json.without_strings(text[start:end])
        depth += bare.count("]") + bare.count("}") - bare.count("[") - bare.count("{")
        if depth <= 0:
            return start
        end = start - 1
    return 0


def last_json(output: str) -> Result | None:
    """More lenient: an array or object may also follow a label on its line, or be followed by more of the log."""
    with suppress(exact_json.JsonError):
        found = find_result(output)
        if isinstance(found.value, dict | list) or found.text == output.strip():
            return found
    decoder, last, end = json.JSONDecoder(), None, 0
    for start in islice(re.finditer(r"(?m)^(?:\w[^\n{\[]{0,80}:\s)?(?=[{\[])", output), _MOST_TRIES):
        if start.end() >= end:
            with suppress(ValueError, RecursionError):
                stop = decoder.raw_decode(output, start.end())[1]
                if not output[stop : stop + 80].partition("\n")[0].strip():
                    last, end = output[start.end() : stop], stop
    with suppress(exact_json.JsonError):
        return Result(exact_json.loads(last), last) if last else None
    return None
