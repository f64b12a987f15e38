"""The ids that the app has shown, and checks that hold whichever it generates next time."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

_ID_KEY = re.compile(r"(?:^|_|\b)(?i:id|pk|uuid)$|[a-z]I[dD]$")
_UUID = r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_IN_A_PATH = re.compile(r"\d+|(?=.*\d)(?:[0-9a-f]{12,}|[A-Za-z0-9]{20,})")
_WORD = re.compile(r"\{\{[^{}]*\}\}|[A-Za-z0-9]+")
# A short number may as well be a count, so it needs one of these before it.
_LEAD = re.compile(r"""(?:\w[/_-]|#|(?i:id|pk)["']?\s*[=:]*\s*["']?)$""")


def is_an_id_key(key: str) -> bool:
    return _ID_KEY.search(key) is not None


def leaves(value: Any, path: str = "", key: str = "") -> Iterator[tuple[str, str, str]]:
    """Each as its jq path, its key and its text."""
    if isinstance(value, dict):
        for name, item in value.items():
            plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
            yield from leaves(item, f"{path}.{name if plain else json.dumps(name)}", name)
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from leaves(item, f"{path or '.'}[{at}]", key)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield path or ".", key, str(value)


class GeneratedIds:
    """Those in these bodies and addresses. What stands in `given`, the scenario's text, is the same each time."""

    def __init__(self, bodies: Iterable[str], urls: Iterable[str], given: str) -> None:
        self._given, self._known = given, set[str]()
        for body in bodies:
            with suppress(ValueError, RecursionError):
                named = (text for _, key, text in leaves(json.loads(body)) if is_an_id_key(key))
                self._known.update(text for text in named if re.fullmatch(r"[\w-]*\d[\w-]*", text))
        for url in urls:
            with suppress(ValueError):
                parts = urlsplit(url)
                self._known.update(filter(_IN_A_PATH.fullmatch, f"{parts.path}/{parts.fragment}".split("/")))

    def __contains__(self, value: object) -> bool:
        return isinstance(value, str) and value in self._known and not _has_the_word(self._given, value)

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where the text has one, outside its placeholders."""
        found = []
        for word in re.finditer(r"\{\{[^{}]*\}\}|(\w[\w-]*)", text):
            if not word[1]:
                continue
            is_a_uuid = re.fullmatch(_UUID, word[1]) and word[1] not in self._given
            if is_a_uuid or (word[1] in self and not word[1].isdecimal()):
                found.append(word.span())
            else:  # such as row-17
                parts = _WORD.finditer(text, *word.span())
                found += [
                    part.span() for part in parts if self._is_one(part[0], text[: part.start()], text[part.end() :])
                ]
        return found

    def _is_one(self, value: str, before: str, after: str) -> bool:
        if value not in self._known or re.search(r"\d[.,:/-]$", before) or re.match(r"[.,:-]\d", after):
            return False  # a part of a date or an amount
        if len(value) > 2:
            return value in self
        lead = _LEAD.search(before)
        return lead is not None and not _has_the_word(self._given, lead[0] + value)


def _has_the_word(text: str, word: str) -> bool:
    return re.search(rf"{'(?<![0-9])' if word[0].isdecimal() else ''}{re.escape(word)}(?![0-9])", text) is not None


def generalised(check: Mapping[str, Any], spans: list[tuple[int, int]]) -> dict[str, Any] | None:
    """Without the ids at these places of its `expected`. None if that leaves nothing to check."""
    text, sort = str(check["expected"]), check["type"]
    if not spans or sort == "exit_code":
        return dict(check)
    ends = [0, *(end for span in spans for end in span), len(text)]
    pieces = [text[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True)]
    shapes = [r"\d+" if text[start:end].isdecimal() else r"[\w-]+" for start, end in spans]
    if sort == "url_contains":
        return {**check, "expected": max(pieces, key=len)}
    if sort == "jq":  # `.id == 17` then asks only that there is one
        loosened, times = re.subn("|".join(rf'==\s*"?{re.escape(text[a:b])}\b"?' for a, b in spans), "!= null", text)
        return {**check, "expected": loosened} if times == len(spans) else None
    if sort not in ("contains", "element_exists", "regex") or not re.search(r"[^\W\d]", "".join(pieces)):
        return None
    if sort != "regex":
        pieces = [re.sub(r"(\{\{[^{}]*\}\})|[][\\.^$*+?(){}|]", lambda it: it[1] or f"\\{it[0]}", p) for p in pieces]
    pattern = "".join(piece + shape for piece, shape in zip(pieces, [*shapes, ""], strict=True))
    return {
        **check,
        "type": "regex",
        "expected": pattern,
        **({"source": "snapshot"} if sort == "element_exists" else {}),
    }
