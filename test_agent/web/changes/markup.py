"""Editing HTML token by token. A tree would be written out anew, and so differ in more than the change."""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache, partial
from html.parser import HTMLParser
from itertools import accumulate
from typing import NamedTuple

CODE_ELEMENTS = ("script", "style")  # their text has no entities
_BEFORE_THE_BODY = ("html", "head", "base", "link", "meta", "title", "noscript", "template", *CODE_ELEMENTS)
_WITH_OWN_CONTENT = ("title", "noscript", "template", *CODE_ELEMENTS)
_VALUE = r"""\"(?P<double>[^"]*)"|'(?P<single>[^']*)'|(?P<bare>[^\s>]*)"""
_ATTRIBUTE = rf"(?P<space>\s?)(?P<name>[^\s/>=]+)(?:\s*=\s*(?:{_VALUE}))?"


class TokenType(Enum):
    TAG = auto()  # a start tag
    TEXT = auto()
    OTHER = auto()


class Token(NamedTuple):
    type: TokenType
    name: str = ""  # of a tag
    attributes: Sequence[tuple[str, str | None]] = ()
    text: str = ""  # without entities
    within: str = ""  # the enclosing element, if that is one of `_WITH_OWN_CONTENT`
    raw: str = ""


class _Tokenizer(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[tuple[tuple[int, int], Token]] = [((1, 0), Token(TokenType.OTHER))]
        self._open: list[str] = []

    def _add(self, token: Token) -> None:
        self.found.append((self.getpos(), token._replace(within=self._open[-1] if self._open else "")))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_startendtag(tag, attrs)
        if tag in _WITH_OWN_CONTENT:
            self._open.append(tag)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add(Token(TokenType.TAG, tag, tuple(attrs)))

    def handle_endtag(self, tag: str) -> None:
        self._add(Token(TokenType.OTHER))
        if self._open[-1:] == [tag]:
            self._open.pop()

    def handle_data(self, data: str) -> None:
        self._add(Token(TokenType.TEXT, text=data))

    def handle_comment(self, data: str) -> None:
        self._add(Token(TokenType.OTHER))

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        """A browser reads `<![x]>` as a comment, where older Pythons raise."""
        return self.parse_bogus_comment(i)


@lru_cache(maxsize=16)
def tokens_of(page: str) -> tuple[Token, ...]:
    """Their raw texts add up to the page."""
    tokenizer = _Tokenizer()
    try:
        tokenizer.feed(page)
        tokenizer.close()
    except ValueError:  # an entity with thousands of digits
        return (Token(TokenType.OTHER, raw=page),)
    lines = [0, *accumulate(len(line) + 1 for line in page.split("\n"))]
    starts = [lines[line - 1] + column for (line, column), _ in tokenizer.found]
    places = zip(tokenizer.found, starts, [*starts[1:], len(page)], strict=True)
    return tuple(token._replace(raw=page[start:end]) for (_, token), start, end in places)


def shown_texts(page: str) -> Iterator[str]:
    for token in tokens_of(page):
        if token.type is TokenType.TEXT and token.within not in CODE_ELEMENTS:
            yield token.text


def rewritten(page: str, attribute: Callable[[str, str], str], text: Callable[[Token], str]) -> str:
    """The functions give an attribute's new value, from its name and its value, and a text's new content."""

    def spelt(token: Token) -> str:
        if token.type is TokenType.TAG:
            end = len(token.name) + 1
            return token.raw[:end] + re.sub(_ATTRIBUTE, partial(_respelt, attribute), token.raw[end:])
        if token.type is TokenType.TEXT and (content := text(token)) != token.text:
            return content if token.within in CODE_ELEMENTS else html.escape(content, quote=False)
        return token.raw

    new = "".join(map(spelt, tokens_of(page)))
    return new if new == page else _without_policy(new)


def _respelt(attribute: Callable[[str, str], str], found: re.Match[str]) -> str:
    """The parser does not say where an attribute stands, and takes the `&reg` of `?a=1&region=eu` for an entity."""
    name, written = found["name"].lower(), found["double"] or found["single"] or found["bare"] or ""
    if name == "integrity":  # a browser would refuse a script or a style that has changed
        return ""
    value = re.sub(r"&#?\w{1,32};", lambda entity: html.unescape(entity[0]), written)
    if (new := attribute(name, value)) == value:
        return found[0]
    escaped = html.escape(new, quote=False).replace('"', "&quot;")
    return f'{found["space"]}{found["name"]}="{escaped}"'


def with_first_in_body(page: str, addition: str) -> str:
    tokens = tokens_of(page)
    at = next((at for at, token in enumerate(tokens) if _starts_the_body(token)), len(tokens))
    if at < len(tokens) and tokens[at].name == "frameset":
        return page
    if at < len(tokens) and tokens[at].name == "body":
        at += 1
    raw = [token.raw for token in tokens]
    return _without_policy("".join([*raw[:at], addition, *raw[at:]]))


def _starts_the_body(token: Token) -> bool:
    if token.within:
        return False
    if token.type is TokenType.TEXT:
        return bool(token.text.strip(" \t\r\n\f\ufeff"))
    return token.type is TokenType.TAG and token.name not in _BEFORE_THE_BODY


def _without_policy(page: str) -> str:
    """A Content-Security-Policy would block a script that was changed or added."""

    def is_a_policy(token: Token) -> bool:
        return (dict(token.attributes).get("http-equiv") or "").lower() == "content-security-policy"

    if "content-security-policy" not in page.lower():
        return page
    return "".join(token.raw for token in tokens_of(page) if not is_a_policy(token))
