"""The further keys of assertions. Every command loads this, so a reader that is slow to import is lazy."""

from typing import Any

from test_agent.core import values
from test_agent.core.keys import ANY_TYPE, Key
from test_agent.core.lazy import Lazy
from test_agent.matchers.answer import MATCHES
from test_agent.matchers.json_path import JsonPath
from test_agent.matchers.volatile import read_paths


def _threshold(value: Any) -> float:
    text = values.words(value).strip()
    number = values.spelt(values.anything)(text.removesuffix("%"))
    if isinstance(number, str) or not 0 <= (share := number / (100 if text.endswith("%") else 1)) < 1:
        raise ValueError("must be a share of the pixels below 1, such as 0.01 or 1%")
    return float(share)


def _paths(value: Any) -> tuple[JsonPath, ...]:
    return read_paths(list(values.one_or_more(value)))


def only_true(value: Any) -> bool:
    if not values.boolean(value):
        raise ValueError("must be true; to do without the check, leave it out")
    return True


def fields(part: str) -> Key:
    return Key("object", f"Fields that must be among its {part}.", Lazy("assertions.options:read_fields"))


def assertions_key(help: str) -> Key:
    """A key that takes assertions. Read it with `read_assertions`."""
    return Key("array", help, items=Key("object", "", shape="assertion"), or_one=True)


THRESHOLD = Key(("number", "string"), "The share of the pixels that may differ.", _threshold, 0.01)
VOLATILE = Key(
    "array", "The paths whose values may vary.", _paths, (), items=Key("string", "A path, as in jq."), or_one=True
)
UNORDERED = VOLATILE._replace(help="The paths of lists whose order may vary.")
TOLERANCES = Key(
    "object",
    "By path, how far a number may be from the golden's.",
    Lazy("matchers.tolerance:read_tolerances"),
    {},
    items=Key(("number", "string"), "The largest difference."),
)
TOLERANCE = Key("number", "How far the number may be from the expected one.", Lazy("matchers.tolerance:read_tolerance"))
_read_times = Lazy("assertions.options:read_times")
BOUNDS = {"min": Key("integer", "At least this often.", default=0), "max": Key("integer", "At most this often.")}
TIMES = Key(("integer", "object"), "A count, or `min` and `max`; by default, at least 1.", _read_times, fields=BOUNDS)
BODY = Key(
    ("object", "array"),
    "Fields that must be among its form or JSON.",
    Lazy("assertions.options:read_body"),
    items=Key(ANY_TYPE, ""),
)
MATCH = values.choice("match", MATCHES, "How the text is compared.", "contains")
REQUEST = Key("string", "The method and the path.", Lazy("assertions.responses:request_line"), required=True)
