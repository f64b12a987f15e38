"""Keeping secrets off the terminal and the disk."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from urllib.parse import unquote

from test_agent.core import escapes, secret_search
from test_agent.core.escapes import Span
from test_agent.core.secret_parts import SECRET_NAME, lines_of, parts_of
from test_agent.core.text import plain

MASK = "***"
SHORTEST = secret_search.SHORTEST
_OVERLAP = 1 << 16  # characters at the end of a block that wait for the next, since a secret may lie across the two


class Secrets:
    """Known secrets. They are looked for in a text as it is, and under each layer of its escapes."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._values = {value.strip() for value in values if len(value.strip()) >= SHORTEST}

    @cached_property
    def _wholes(self) -> dict[str, str]:
        """Each with its anchor, like the next."""
        return {form: secret_search.anchor_of(form) for value in self._values for form in _forms(value)}

    @cached_property
    def _with_parts(self) -> dict[str, str]:
        forms = (form for value in self._values for part in parts_of(value) for form in _forms(part))
        return self._wholes | {form: secret_search.anchor_of(form) for form in forms}

    @cached_property
    def _lines(self) -> list[tuple[list[str], str]]:
        found = (lines for lines in map(lines_of, self._with_parts) if len(lines) > 1)
        return [(lines, max(lines, key=len)) for lines in found if len("".join(lines)) >= SHORTEST]

    def found_in(self, text: str) -> bool:
        return bool(self._spans(text, cut=None, parts=True))

    def redact(self, text: str, mask: str = MASK, *, cut: int | None = SHORTEST, parts: bool = True) -> str:
        """`cut` also masks a start of that many characters before "...". That is a guess, so kept data asks for more.

        `parts` also masks a secret's single lines and values. A mask that stands for the whole goes without it.
        """
        return _masked(text, self._spans(text, cut=cut, parts=parts), mask)

    def redact_blocks(self, blocks: Iterable[str]) -> Iterator[str]:
        """For a text that is too long to hold at once."""
        held, spans = "", list[Span]()
        for block in blocks:
            text = held + block
            spans = _merged([*spans, *self._spans(text, cut=SHORTEST, parts=True)])
            done = max(0, len(text) - _OVERLAP)
            done = next((start for start, end in spans if start < done < end), done)
            yield _masked(text[:done], [span for span in spans if span[0] < done], MASK)
            held, spans = text[done:], [(start - done, end - done) for start, end in spans if start >= done]
        yield _masked(held, spans, MASK)

    def _spans(self, text: str, *, cut: int | None, parts: bool) -> list[Span]:
        if not self._values or len(text) < SHORTEST:
            return []
        spans: list[Span] = []
        for layer in reversed(escapes.layers_of(text)):
            spans = escapes.spans_in(layer, spans) if spans else []
            spans = _merged([*spans, *self._spans_in_layer(layer, cut=cut, parts=parts)])
        return spans

    def _spans_in_layer(self, text: str, *, cut: int | None, parts: bool) -> Iterator[Span]:
        has_a_cut = "..." in text or "…" in text
        for secret, anchor in (self._with_parts if parts else self._wholes).items():
            if anchor in text:
                yield from secret_search.whole(secret, text)
            if cut and has_a_cut:
                yield from secret_search.cut_short(secret, text, cut)
        if not parts:
            return
        for lines, anchor in self._lines:
            if anchor in text:
                yield from secret_search.line_by_line(lines, text)
        if "\n" in text:
            for secret in self._wholes:
                yield from secret_search.wrapped(secret, text)


def _forms(secret: str) -> set[str]:
    """A secret may itself hold what looks like an escape, and lose that along with the real ones around it."""
    # A backslash at its end would escape whatever follows it.
    spellings = {secret, plain(secret), json.dumps(secret, ensure_ascii=False)[1:-1], secret.rstrip("\\")}
    forms = (form for spelling in spellings for form in escapes.layers_of(spelling))
    return {form for form in forms if len(form.strip()) >= SHORTEST}


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def _masked(text: str, spans: Iterable[Span], mask: str) -> str:
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], mask]
        done = end
    return "".join(pieces) + text[done:]


def secrets_among(variables: Mapping[str, str]) -> list[str]:
    """The values whose names say that they are secret, and the passwords in any URLs."""
    return [*named_secrets(variables).values(), *passwords_in(variables.values())]


def without_switches(variables: Mapping[str, str], inherited: Mapping[str, str]) -> dict[str, str]:
    """A command inherits every variable, and a short one such as USE_KEY=true is more likely a switch."""
    return {name: value for name, value in variables.items() if value != inherited.get(name) or len(value) >= 8}


def named_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if SECRET_NAME.search(name)}


def secrets_in_login(text: str) -> list[str]:
    """A login file has no fixed format, so whatever in it is long enough to be a credential counts."""
    strings = re.findall(r'"((?:[^"\\\n]|\\.)*)"(\s*:)?', text)
    found = [value for value, is_key in strings if len(value) >= 8 and not is_key]
    found += [
        value.strip("\"', ") for value in re.findall(r"(?im)(?:pass|token|secret|key)\w*\"?[ \t]*[=: ](.+)$", text)
    ]
    return [text, *found, *re.findall(r"[\w./+=~-]{20,}", text)]


def passwords_in(urls: Iterable[str]) -> list[str]:
    """Those before the host, and keys in the query."""
    found = []
    for url in urls:
        if login := re.match(r"(?:[^:]*://)?([^:/@]*):(?!//)(.+)@", url):
            basic = base64.b64encode(unquote(f"{login[1]}:{login[2]}").encode(errors="replace")).decode()
            found += [login[2], unquote(login[2]), basic]
        if "://" in url:
            keys = re.findall(
                r"(?i)[?&](?:api|[\w-]*[_-])?(?:key|token|secret|password|sig|signature)=([^&#\s]{8,})", url
            )
            found += [*keys, *map(unquote, keys)]
    return found
