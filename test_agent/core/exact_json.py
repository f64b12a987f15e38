"""JSON read strictly and written as `jq -S .` does, with every number kept exact."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, NoReturn, Self

from test_agent.core import limits
from test_agent.core.errors import SetupError
from test_agent.core.files import line_at

STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_PLAIN_STRING = r'"[^"\n]*"'  # once `_without_escapes` has been over it


class Number(Decimal):
    """A number with a fraction or an exponent. It compares by value and keeps its spelling."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


class JsonError(ValueError):
    def __init__(self, what: str, line: int = 1) -> None:
        super().__init__(what)
        self.line = line


def loads(text: str, *, exact: bool = True) -> Any:
    """Parse JSON. `NaN`, a repeated key and deep nesting are errors. Without `exact`, fractions are floats."""

    def refuse(word: str) -> NoReturn:
        found = (m for m in re.finditer(f"{_PLAIN_STRING}|{word}", _without_escapes(text)) if m[0] == word)
        raise JsonError(f"{word} is not JSON", line_at(text, next(found).start()))

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        value = dict(pairs)
        if len(value) < len(pairs):
            seen = set()
            for path, offset in _places(text):
                if path in seen:
                    raise JsonError(f"duplicate key {path[-1]!r}", line_at(text, offset))
                seen.add(path)
        return value

    try:
        value = json.loads(
            text, parse_float=Number if exact else float, parse_constant=refuse, object_pairs_hook=unique
        )
    except json.JSONDecodeError as error:
        raise JsonError(f"{error.msg.removesuffix(' at')} (column {error.colno})", error.lineno) from None
    except RecursionError:
        raise JsonError(limits.TOO_DEEP) from None
    except JsonError:
        raise
    except (ValueError, ArithmeticError):
        raise JsonError("a number is too large to read") from None
    if text.count("[") + text.count("{") > limits.NESTING and depth_of(value) > limits.NESTING:
        raise JsonError(limits.TOO_DEEP)
    return value


def parse_file(text: str, path: Path, *, exact: bool = True) -> Any:
    """`loads`, for the text of a user's file."""
    try:
        return loads(text, exact=exact)
    except JsonError as error:
        raise SetupError(f"is not valid JSON: {error}", path, error.line) from None


def _without_escapes(text: str) -> str:
    """At the same offsets. A regex that steps over escapes keeps some 100 bytes for each."""
    return text.replace("\\\\", "__").replace('\\"', "__")


def without_strings(text: str) -> str:
    """One that is never closed ends with its line."""
    return re.sub(_PLAIN_STRING + "?", "", _without_escapes(text))


def depth_of(value: Any) -> int:
    depth, level = 0, [value]
    while level := [node for node in level if isinstance(node, list | dict)]:
        depth += 1
        level = [child for node in level for child in (node.values() if isinstance(node, dict) else node)]
    return depth


def map_strings(value: Any, change: Callable[[str], str], *, keys: bool = True) -> Any:
    """A copy with each string changed."""
    if isinstance(value, dict):
        return {change(key) if keys else key: map_strings(item, change, keys=keys) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change, keys=keys) for item in value]
    return change(value) if isinstance(value, str) else value


def strings_in(value: Any) -> list[str]:
    """Without the keys."""
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in strings_in(item)]
    return [value] if isinstance(value, str) else []


def map_numbers(value: Any, change: Callable[[str], str], within: Sequence[str], *, inside: bool = False) -> Any:
    """A copy in which each number that `change` alters is that string, in the arrays and objects under these keys."""
    if isinstance(value, dict):
        return {
            key: map_numbers(item, change, within, inside=inside or (key in within and isinstance(item, dict | list)))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [map_numbers(item, change, within, inside=inside) for item in value]
    if inside and type(value) in (int, float) and (changed := change(str(value))) != str(value):
        return changed
    return value


def line_of(text: str, path: Sequence[str | int]) -> int:
    """The line on which the key or item at `path` starts."""
    return next((line_at(text, offset) for found, offset in _places(text) if found == tuple(path)), 1)


def line_finder(text: str) -> Callable[[Sequence[str | int]], int]:
    """`line_of` for many paths, which goes over the text once and only as far as it must."""
    places, line, at = _places(text), 1, 0
    lines: dict[tuple[str | int, ...], int] = {(): 1}

    def find(path: Sequence[str | int]) -> int:
        nonlocal line, at
        while tuple(path) not in lines and (place := next(places, None)):
            line, at = line + text.count("\n", at, place[1]), place[1]
            lines[place[0]] = line
        return lines.get(tuple(path), 1)

    return find


def _places(text: str) -> Iterator[tuple[tuple[str | int, ...], int]]:
    """The path and offset of every key and array item."""
    path: list[str | int] = []
    starts_entry = False
    for token in re.finditer(rf"{_PLAIN_STRING}|[][{{}},]|[^][{{}},:\s]+", _without_escapes(text)):
        word = text[token.start() : token.end()]
        if starts_entry and word not in "]}":
            path[-1] = path[-1] + 1 if isinstance(path[-1], int) else json.loads(word)
            yield tuple(path), token.start()
        starts_entry = word in ("[", "{", ",")
        if word in ("[", "{"):
            path.append(-1 if word == "[" else "")
        elif word in ("]", "}"):
            path.pop()


def dumps(value: Any, indent: str = "\n") -> str:
    """Sorted keys and two spaces. `indent` is what starts a line at this depth."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        entries = [f"{dumps(key)}: {dumps(value[key], inner)}" for key in sorted(value)]
        return "{" + inner + f",{inner}".join(entries) + indent + "}"
    if isinstance(value, list) and value:
        return "[" + inner + f",{inner}".join([dumps(item, inner) for item in value]) + indent + "]"
    if isinstance(value, Number):
        return value.text
    # jq escapes DEL, and half of a surrogate pair has no UTF-8 form.
    return re.sub("[\x7f\ud800-\udfff]", lambda m: f"\\u{ord(m[0]):04x}", json.dumps(value, ensure_ascii=False))


def inline(value: Any, scalar: Callable[[Any], str] = dumps) -> str:
    """On one line, with its keys in their order. `scalar` writes each key, and each value that holds no other."""
    if isinstance(value, dict):
        return "{" + ", ".join([f"{scalar(str(key))}: {inline(item, scalar)}" for key, item in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ", ".join([inline(item, scalar) for item in value]) + "]"
    return scalar(value)
