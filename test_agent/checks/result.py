"""Finding a script's JSON result in its output."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from test_agent.core import exact_json

_MOST_MISSES = 5000  # lines that start like JSON and are none. Each costs a pass over the text before it.
# An array or an object, as JSON or as Node prints it, or a value that stands alone.
_PRINTED = (
    r"(?m)^(?P<label>\w[^\n{\[]{0,80}:\s)?(?:"
    r"(?P<opens>(?=\{|\[\s*(?:[\]\[{\"']|[^\s,\]]+,|(?:-?\d[\d.eE+-]*|true|false|null)\s*\]|object \w+\])))"
    r"|(?P<nothing>null|undefined|NaN)[ \t\r]*$"
    r'|(?P<scalar>-?\d[\d.eE+-]*|true|false|".*")[ \t\r]*$)'
)
_ASIDE = r"(?i)error|warning|next|cursor"  # labels under which null is good news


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
    """More lenient: an array or object may also follow a label on its line, or be followed by more of the log.

    None if another value was printed after it: it was then a part of the log, and that other value is the result.
    """
    with suppress(exact_json.JsonError):
        found = find_result(output)
        if isinstance(found.value, dict | list | None) or found.text == output.strip():
            return found
    decoder, last, labelled, end, misses = json.JSONDecoder(), None, False, 0, 0
    for printed in re.finditer(_PRINTED, output):
        if printed.start() < end:
            continue
        if printed["opens"] is None:
            last = None if _is_a_result(printed, after_a_label=labelled) else last
            continue
        try:
            stop = decoder.raw_decode(output, printed.end())[1]
        except (ValueError, RecursionError):
            last = last if printed["label"] and not labelled else None
            if (misses := misses + 1) > _MOST_MISSES:
                return None
            continue
        if not output[stop : stop + 80].partition("\n")[0].strip():
            last, labelled, end = output[printed.end() : stop], bool(printed["label"]), stop
    with suppress(exact_json.JsonError):
        return Result(exact_json.loads(last), last) if last else None
    return None


def _is_a_result(printed: re.Match[str], *, after_a_label: bool) -> bool:
    """Of a value that is no array or object. A count after the result is log."""
    if printed["label"]:
        return bool(printed["nothing"]) and not re.search(_ASIDE, printed["label"])
    return bool(printed["nothing"]) or after_a_label or not re.match(r"[1-9]", printed["scalar"])
