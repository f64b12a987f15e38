"""When two requests are the same: their address, and their query and body without what the suite ignores."""

import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from test_agent.core import exact_json
from test_agent.core.hosts import port_of
from test_agent.core.settings import FrozenSettings
from test_agent.matchers.json_path import JsonPath
from test_agent.web.har.entry import Entry, content_of

JSON, FORM, MULTIPART, TEXT = "JSON", "a form", "a multipart form", "text"

_MULTIPART_HEAD = "Content-Type: multipart/form-data; boundary=boundary\r\n\r\n"
_BOUNDARY = rb"--([^\r\n]{1,70})\r\n"
_UNROUNDED = Context(prec=MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)


class Address(NamedTuple):
    """A request without its query and body, the same for two spellings of it."""

    method: str
    scheme: str
    host: str
    port: int
    path: str

    @classmethod
    def of(cls, method: str, url: str) -> "Address":
        parts = urlsplit(url)
        path = unquote(parts.path or "/", errors="surrogateescape")
        return cls(method, parts.scheme, parts.hostname or "", port_of(parts) or 0, path)

    @property
    def origin(self) -> tuple[str, str, int]:
        return self.scheme, self.host, self.port


class Fields(NamedTuple):
    """A query or a body as a JSON value."""

    format: str
    value: Any

    @property
    def key(self) -> str:
        return f"{self.format}: {exact_json.dumps(_by_value(self.value))}"


Identity = tuple[Address, str, str]  # with the keys of its query and its body


def identity(entry: Entry, rules: FrozenSettings) -> Identity:
    """The same for entries that answer the same request. The body is empty text where it is not known."""
    body = "" if entry.sent is None else body_of(content_of(entry.sent), rules).key
    return Address.of(entry.method, entry.url), query_of(entry.url, rules).key, body


def query_of(url: str, rules: FrozenSettings) -> Fields:
    pairs = _pairs(urlsplit(url).query)
    return Fields(FORM, by_name(pair for pair in pairs if not is_named(pair[0], rules.ignore_query)))


def body_of(data: bytes, rules: FrozenSettings) -> Fields:
    format, value = _parsed(data)
    if rules.ignore_body:
        names = [each for each in rules.ignore_body if isinstance(each, str)]
        value = _without(value, names, [each for each in rules.ignore_body if isinstance(each, tuple)])
    return Fields(format, value)


def sent_fields(data: bytes, content_type: str) -> Fields:
    """Of a request whose type is known. A client such as curl sends a form with its spaces unescaped."""
    fields = _parsed(data)
    if fields.format == TEXT and "=" in fields.value and "x-www-form-urlencoded" in content_type:
        return Fields(FORM, by_name(_pairs(fields.value)))
    return fields


def body_keys(data: bytes, rules: FrozenSettings) -> list[str]:
    """Its own, and then those for what browsers keep of it: no uploads, and no bytes that are not UTF-8."""
    body = body_of(data, rules)
    keys = [body.key]
    if body.format == MULTIPART:
        keys.append(Fields(MULTIPART, _with_empty_uploads(body.value)).key)
    if (lossy := data.decode(errors="replace").encode()) != data:
        keys.append(body_of(lossy, rules).key)
    if boundary := re.match(_BOUNDARY, data):
        # Some stored sites have the boundary's text replaced within the fields too.
        keys.append(body_of(data.replace(boundary[1], b"boundary"), rules).key)
    return keys


def with_fixed_boundary(body: bytes) -> bytes:
    """A multipart body starts with a boundary that is new each time."""
    boundary = re.match(_BOUNDARY, body)
    return body.replace(b"--" + boundary[1], b"--boundary") if boundary else body


def is_named(name: str, patterns: Iterable[str]) -> bool:
    """A pattern that ends in `*` stands for every name with that start."""
    return any(name.startswith(each[:-1]) if each.endswith("*") else name == each for each in patterns)


def _parsed(data: bytes) -> Fields:
    """By its look, since a HAR need not keep a request's Content-Type."""
    data = with_fixed_boundary(data)
    text = data.decode(errors="surrogateescape")
    if text.lstrip().startswith(("{", "[")):
        with suppress(exact_json.JsonError):
            return Fields(JSON, exact_json.loads(text))
    if re.match(_BOUNDARY, data):
        with suppress(RecursionError):
            if parts := _parts(data):
                return Fields(MULTIPART, by_name(parts))
    if not re.search(r"[\0- ]", text) and all(re.match(r'[^="<{]+=', field) for field in text.split("&")):
        return Fields(FORM, by_name(_pairs(text)))
    return Fields(TEXT, text)


def _by_value(value: Any) -> Any:
    """With one spelling for each number, so that 1.0 is 1."""
    if isinstance(value, dict):
        return {key: _by_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_by_value(item) for item in value]
    if type(value) in (int, exact_json.Number):
        return exact_json.Number(str(_UNROUNDED.normalize(value or 0)))
    return value


def _pairs(query: str) -> list[tuple[str, str]]:
    return parse_qsl(query, keep_blank_values=True, errors="surrogateescape")


def by_name(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A name that stands several times has a list."""
    values: dict[str, list[Any]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return {name: each if len(each) > 1 else each[0] for name, each in values.items()}


def _parts(data: bytes) -> list[tuple[str, Any]]:
    """The fields of a multipart form, or none if this is some other multipart body."""
    from email.parser import Parser

    def text(latin: str) -> str:
        return latin.encode("latin-1").decode(errors="surrogateescape")

    # Latin-1 carries any bytes through the parser unchanged.
    message = Parser().parsestr(_MULTIPART_HEAD + data.decode("latin-1"))
    parts: list[tuple[str, Any]] = []
    for part in list(message.walk())[1:]:
        name, file = (part.get_param(key, header="content-disposition") for key in ("name", "filename"))
        if not isinstance(name, str) or isinstance(file, tuple) or not isinstance(content := part.get_payload(), str):
            return []
        parts.append((text(name), text(content) if file is None else {"file": text(file), "content": text(content)}))
    return parts


def _with_empty_uploads(value: Any) -> Any:
    def emptied(field: Any) -> Any:
        if isinstance(field, list):
            return [emptied(each) for each in field]
        return {**field, "content": ""} if isinstance(field, dict) else field

    return {name: emptied(field) for name, field in value.items()}


def _without(value: Any, names: list[str], paths: list[JsonPath]) -> Any:
    """`names` count at any depth, and `paths` from here."""
    if not isinstance(value, dict | list):
        return value
    kept = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        below = [path[1:] for path in paths if path[0] in (key, None)]
        if () not in below and not (isinstance(key, str) and is_named(key, names)):
            kept[key] = _without(item, names, below)
    return kept if isinstance(value, dict) else list(kept.values())
