"""What an answer in words is expected to be."""

from typing import Any, NamedTuple

from test_agent.core import values
from test_agent.core.errors import unknown
from test_agent.matchers import folding

MATCHES = ("contains", "substring", "exact", "regex", "number", "date")
_COMBINERS = ("any", "all", "not")

# A text, `{"any": [...]}`, `{"all": [...]}` or `{"not": ...}`.
Expected = str | dict[str, Any]


class Expectation(NamedTuple):
    expected: str
    match: str = "contains"
    absent: str = ""

    @property
    def whole_words(self) -> bool:
        return self.match != "substring"


def read_expected(value: Any) -> Expected:
    """Raises `ValueError`."""
    if isinstance(value, list):
        raise ValueError("must be text; for several texts, write {any: [...]} or {all: [...]}")
    if not isinstance(value, dict):
        return values.words(value)
    if len(value) != 1:
        raise ValueError("must be text, or have one key: any, all or not. To combine them, list them under all")
    ((word, inner),) = value.items()
    if word not in _COMBINERS:
        raise ValueError(f"has an {unknown('key', word, _COMBINERS)}. If it is text, put it in quotes")
    if word == "not":
        return {word: _read_part(inner)}
    if not isinstance(inner, list) or not inner:
        raise ValueError(f"needs a list of one or more texts under {word}")
    return {word: [_read_part(part) for part in inner]}


def _read_part(value: Any) -> Expected:
    part = read_expected("" if value is None else value)
    if isinstance(part, str) and is_blank(part):
        raise ValueError("has an empty text. A # starts a comment, unless it is in quotes")
    return part.strip("\n") if isinstance(part, str) else part


def has_not(value: Expected) -> bool:
    if isinstance(value, str):
        return False
    return "not" in value or any(has_not(part) for parts in value.values() for part in parts)


def is_blank(text: str) -> bool:
    return not folding.visible(text).strip()
