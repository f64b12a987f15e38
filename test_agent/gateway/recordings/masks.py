"""Taking out of a request what varies by itself, before it is stored or compared."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from test_agent.core.exact_json import map_strings
from test_agent.core.placeholders import Placeholders
from test_agent.gateway.wire import Wire

_DATE = "{{date}}"
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_CLOCK = (
    r"(?:(?:T|,? (?:at )?)\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:\s?[AP]M)?(?: ?(?:Z\b|UTC|GMT)?(?:[+-]\d\d:?\d\d)?)?)?"
)
# How Lightpanda, opencode and Gemini CLI tell their model the date, in whatever zone and locale.
_TODAY = (
    r"(?<=Today is )\w+, \d{4}-\d\d-\d\d \(UTC[^()\n]{0,80}\)(?:; browser locale [\w-]+)?"
    r"|(?<=Today's date: )\w{3} \w{3} \d\d \d{4}"
    r"|(?<=Today's date is )[^\n]{1,80}?(?= \(formatted according to)"
)
_IMAGE_URL = r"(data:image/[\w.+-]{1,40};base64,)[A-Za-z0-9+/_=-]+"
_PORT = r"(?:(?<=127\.0\.0\.1:)|(?<=localhost:)|(?<=\[::1\]:))\d{2,5}\b"
_ID_KEYS = ("id", "call_id", "tool_call_id", "tool_use_id")
_PAYLOADS = ("args", "input", "response", "output", "content")


def storable(wire: Wire, body: dict[str, Any], placeholders: Placeholders) -> dict[str, Any]:
    """A request as a recording holds it."""

    def mask(text: str) -> str:
        text = placeholders.hide(text)
        text = re.sub(_TODAY, _DATE, text) if "Today" in text else text
        return re.sub(_IMAGE_URL, r"\1{{image}}", text) if "data:image/" in text else text

    masked: dict[str, Any] = map_strings(_without_images(body), mask)
    if isinstance(masked.get(wire.messages_key), list):
        _number_calls(masked[wire.messages_key], {})
    return masked


def _without_images(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_images(item) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value.get("mimeType") or value.get("mime_type") or value.get("media_type")
    if "data" in value and str(kind).startswith("image/"):
        return {**value, "data": "{{image}}"}
    return {key: _without_images(item) for key, item in value.items()}


def _number_calls(value: Any, numbers: dict[str, str]) -> None:
    """Ids are invented anew each time. Numbering them still shows which result answers which call."""
    for item in value if isinstance(value, list) else ():
        _number_calls(item, numbers)
    for key, item in value.items() if isinstance(value, dict) else ():
        if key in _ID_KEYS and isinstance(item, str) and item:
            value[key] = numbers.setdefault(item, f"{{{{id-{len(numbers) + 1}}}}}")
        elif key not in _PAYLOADS or (key == "content" and "role" in value):
            _number_calls(item, numbers)


def varying(moments: Iterable[datetime]) -> list[str]:
    """Regexes for what is masked only when comparing: ports, and these moments' dates, local and in UTC."""
    days = {each.date() for moment in moments for each in (moment, moment.astimezone(UTC))}
    spellings = []
    for day in sorted(days):
        month = f"{_MONTHS[day.month - 1][:3]}(?:{_MONTHS[day.month - 1][3:]})?"
        spellings += [
            rf"{day.year}\\?[-/]{day.month:02}\\?[-/]{day.day:02}",  # Markdown escapes the hyphens
            f"{month} 0?{day.day},? {day.year}",
            f"0?{day.day} {month},? {day.year}",
            f"0?{day.month}/0?{day.day}/{day.year}",
            rf"0?{day.day}\\?[./]0?{day.month}\\?[./]{day.year}",
        ]
    return [_PORT, rf"\b{_WEEKDAY}(?:{'|'.join(spellings)})(?!\d){_CLOCK}"]


def masked(patterns: Sequence[str], value: Any) -> Any:
    """A user's regexes are among these, so call it through `isolated`."""

    def mask(text: str) -> str:
        for pattern in patterns:
            text = re.sub(pattern, lambda found: "{{…}}" if found[0] else "", text)
        return text

    return _skills_in_order(map_strings(value, mask))


def _skills_in_order(value: Any, *, in_their_tool: bool = False) -> Any:
    """Gemini CLI lists its skills as the disk hands them over: in its prompt, and twice in the tool that loads one."""
    if isinstance(value, list):
        return [_skills_in_order(item, in_their_tool=in_their_tool) for item in value]
    if isinstance(value, dict):
        inside = in_their_tool or value.get("name") == "activate_skill"
        if inside and isinstance(value.get("enum"), list):
            value = {**value, "enum": sorted(value["enum"], key=str)}
        return {key: _skills_in_order(item, in_their_tool=inside) for key, item in value.items()}
    if isinstance(value, str) and in_their_tool:
        return _sorted_between(value, "(Available: '", "', '", "'). ")
    if isinstance(value, str):
        return _sorted_between(value, "<available_skills>\n  <skill>", "</skill>\n  <skill>", "</skill>\n</available_")
    return value


def _sorted_between(text: str, start: str, separator: str, end: str) -> str:
    before, _, rest = text.partition(start)
    items, closed, after = rest.partition(end)
    return before + start + separator.join(sorted(items.split(separator))) + end + after if closed else text


def with_ports_moved(reply: Any, recorded: str, actual: str) -> Any:
    """A reply that names a port which the model read in its request must name the one that stands there now."""
    pairs = zip(re.findall(_PORT, recorded), re.findall(_PORT, actual), strict=False)
    moved = {old: new for old, new in pairs if old != new}
    return map_strings(reply, lambda text: re.sub(_PORT, lambda port: moved.get(port[0], port[0]), text))
