"""Taking out of a request what varies by itself, before it is stored or compared."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import groupby
from typing import Any

from test_agent.core.exact_json import map_strings
from test_agent.core.redaction import MASK
from test_agent.core.sanitizer import PLACEHOLDER, Sanitizer
from test_agent.gateway.images import image_type
from test_agent.gateway.interning import Pool
from test_agent.gateway.lenient import fields, objects, string
from test_agent.gateway.wire import Body, Wire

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
# Fields that name the session, the user or a cache. The model never sees them.
_LABELS = (
    *("prompt_cache_key", "routing_key", "metadata", "client_metadata", "litellm_metadata", "labels", "trace"),
    *("user", "user_id", "safety_identifier", "session_id", "litellm_session_id", "request_id"),
)


def without_labels(body: Body) -> Body:
    return {key: value for key, value in body.items() if key not in _LABELS}


class RequestMasks:
    """It works on each distinct message once. Format 1 goes without `joins_chunks`."""

    def __init__(self, sanitizer: Sanitizer, *, joins_chunks: bool = True) -> None:
        self._sanitizer, self._joins_chunks = sanitizer, joins_chunks
        self._once, self._text = Pool().once, cache(self._masked_text)
        self._turns: dict[tuple[int, ...], tuple[list[Any], list[Any]]] = {}
        self._numbered: dict[tuple[object, ...], Any] = {}

    def storable(self, wire: Wire, body: Body) -> Body:
        """A request as a recording holds it."""
        stored: Body = {}
        for key, value in without_labels(body).items():
            if not isinstance(value, list):
                stored[key] = self._once(self._part, value)
            elif key == wire.messages_key:
                stored[key] = self._messages(value)
            else:
                stored[key] = [self._once(self._part, item) for item in value]
        return stored

    def _masked_text(self, text: str) -> str:
        text = re.sub(_IMAGE_URL, r"\1{{image}}", text) if "data:image/" in text else text
        text = self._sanitizer.hide(text)
        return re.sub(_TODAY, _DATE, text) if "Today" in text else text

    def _part(self, part: Any) -> Any:
        return map_strings(self._sanitizer.hide_numbers(_without_images(part)), self._text)

    def _messages(self, messages: list[Any]) -> list[Any]:
        numbers: dict[str, str] = {}  # ids are new each time, and their numbers still show which result is whose
        stored = []
        for message in self._with_chunks_joined(messages) if self._joins_chunks else messages:
            masked = self._once(self._part, message)
            if ids := self._once(_ids_in, masked):
                key = (id(masked), *(numbers.setdefault(each, f"{{{{id-{len(numbers) + 1}}}}}") for each in ids))
                if key not in self._numbered:
                    self._numbered[key] = _with_ids(masked, numbers.__getitem__)
                masked = self._numbered[key]
            stored.append(masked)
        return stored

    def _with_chunks_joined(self, messages: list[Any]) -> Iterator[Any]:
        """Gemini's clients send a reply back in the chunks that it came in, and a secret may lie across two."""
        for of_the_model, run in groupby(messages, lambda message: fields(message).get("role") == "model"):
            turn = list(run)
            if of_the_model:
                key = tuple(map(id, turn))
                if key not in self._turns:
                    self._turns[key] = turn, self._joined(turn)
                turn = self._turns[key][1]
            yield from turn

    def _joined(self, turn: list[Any]) -> list[Any]:
        """If its text holds anything that varies, all of the text goes into the first part."""
        text = "".join(string(part, "text") for content in turn for part in objects(content.get("parts")))
        if not re.search(f"{PLACEHOLDER}|{re.escape(MASK)}|{_PORT}", self._text(text)):
            return turn
        joined, texts = json.loads(json.dumps(turn)), iter([text])
        for content in joined:
            for part in objects(content.get("parts")):
                if isinstance(part.get("text"), str):
                    part["text"] = next(texts, "")
        return list(joined)


def _without_images(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_images(item) for item in value]
    if not isinstance(value, dict):
        return value
    if image_type(value):
        return {**value, "data": "{{image}}"}
    return {key: _without_images(item) for key, item in value.items()}


def _with_ids(value: Any, change: Callable[[str], str]) -> Any:
    """A message with the id of each call and result changed."""
    if isinstance(value, list):
        return [_with_ids(item, change) for item in value]
    if not isinstance(value, dict):
        return value
    changed = dict(value)
    for key, item in value.items():
        if key in _ID_KEYS and isinstance(item, str) and item:
            changed[key] = change(item)
        elif key not in _PAYLOADS or (key == "content" and "role" in value):
            changed[key] = _with_ids(item, change)
    return changed


def _ids_in(message: Any) -> list[str]:
    ids: dict[str, str] = {}
    _with_ids(message, lambda each: ids.setdefault(each, each))
    return list(ids)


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


def masked_words(words: Iterable[str], requests: Sequence[Body]) -> list[str]:
    """A regex for a credential's common words, such as `true`, if requests of format 1 have the mask for them."""
    either = "|".join(map(re.escape, [MASK, *sorted(words, key=len, reverse=True)]))
    return [rf"(?:{either})(?:\s*(?:{either}))*"] if any(MASK in json.dumps(each) for each in requests) else []


def masked(patterns: Sequence[str], value: Any) -> Any:
    """With a user's regexes among the patterns, call it through `isolated`."""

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


def moved_ports(recorded: Any, actual: Any) -> dict[str, str]:
    pairs = zip(*(re.findall(_PORT, json.dumps(side)) for side in (recorded, actual)), strict=False)
    return {old: new for old, new in pairs if old != new}


def with_ports_moved(reply: Any, moved: dict[str, str]) -> Any:
    """A reply that names a port which the model read in its request must name the one that stands there now."""
    if not moved:
        return reply
    return map_strings(reply, lambda text: re.sub(_PORT, lambda port: moved.get(port[0], port[0]), text))
