"""Finding a script's JSON result in its output."""

import json
import re
from contextlib import suppress

from test_agent.core import exact_json
from test_agent.core.output import JsonResult
from test_agent.core.text import plain

_MOST_MISSES = 5000  # lines that start like JSON and are none. Each costs a pass over the text before it.
_JSON_START = r"(?m)^(?:\w[^\n{\[]{0,80}:\s)?(?=\{|\[\s*(?:[\]\[{\"]|(?:-?\d[\d.eE+-]*|true|false|null)\s*[,\]]))"
_ENTRY = r".+(?:(?<=[{\[])(?:\n[ \t].*)+(?:\n[}\]])?)?"  # a line of a log, with the further lines of an object in it
# Where an array or an object starts, as JSON or as Node prints it. `[info]` and `[ OK ] done` are none.
_OPENING = r"\{(?![^\s\"}])|\[(?:(?![^\n\"\[\]{])|object \w+\]| (?=[^\]]{0,999}[\],]*(?:$|\[)))"
_LAST_WORD = r'^".*"$|(?<![^\s:=])(?:null|undefined|NaN|true|false|""|(?:-\d|0)[\d.]*)$'  # but no count
_NOTHING = r"^(?:\[ )?(?:null|undefined|NaN)\b|\[\]|\{\}"
_RESULT_LABEL = r"(?i:\b(?:results?|output|data))\W*$|^(?:Promise|\w+\(\d+\))?$"  # or none, but for Node's own
_ASIDE_LABEL = r"(?i)error|warning|cursor|next[\W_]*(?:page|url|token|$)"  # under these, null is good news


def find_result(output: str) -> JsonResult:
    """The JSON value that starts a line and runs to the end. What stands before it is the script's log."""
    text = output.strip()
    text = text[_start(text) :]
    if text[:1].isspace():
        raise exact_json.JsonError("no value starts a line")
    return JsonResult(exact_json.loads(text), text)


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


def last_json(output: str) -> JsonResult | None:
    """More lenient: an array or object may also follow a label on its line, or be followed by more of the log.

    None if another value was printed after it: it was then a part of the log, and that other value is the result.
    """
    with suppress(exact_json.JsonError):
        found = find_result(output)
        if isinstance(found.value, dict | list | None) or found.text == output.strip():
            return found
    decoder, last, end, misses = json.JSONDecoder(), None, 0, 0
    for start in re.finditer(_JSON_START, output):
        if start.start() < end:
            continue
        try:
            stop = decoder.raw_decode(output, start.end())[1]
        except (ValueError, RecursionError):
            if (misses := misses + 1) > _MOST_MISSES:
                return None
            continue
        if not output[stop : stop + 80].partition("\n")[0].strip():
            last, end = output[start.end() : stop], stop
    if last is None or any(_is_a_result(entry[0].strip()) for entry in re.finditer(_ENTRY, plain(output[end:]))):
        return None
    with suppress(exact_json.JsonError):
        return JsonResult(exact_json.loads(last), last)
    return None


def _is_a_result(entry: str) -> bool:
    """A value that stands alone, is called the result, or is null or empty."""
    if not (value := re.search(_OPENING, entry) or re.search(_LAST_WORD, entry)):
        return False
    label = entry[: value.start()].strip()
    if re.search(_RESULT_LABEL, label):
        return True
    return bool(re.search(_NOTHING, entry[value.start() :])) and not re.search(_ASIDE_LABEL, label)
