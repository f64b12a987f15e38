"""The texts that a response shows, and putting others in their place."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from test_agent.core.exact_json import STRING
from test_agent.matchers.text_search import as_whole_words
from test_agent.web.changes import markup
from test_agent.web.changes.handler import WebChange
from test_agent.web.changes.markup import Attributes, Token
from test_agent.web.changes.source import Language, PageSource, rewriting

Substitution = Callable[[str], str]

SCRIPT_STRING = rf"{STRING}|'[^'\\\n]*(?:\\.[^'\\\n]*)*'|`[^`\\]*(?:\\.[^`\\]*)*`"
SCRIPT_COMMENT = r"(?<![:\\])//[^\n]*|/\*(?s:.*?)\*/"  # an apostrophe in one starts no string
_NUMBER = r"(?<![\w.$])\d+(?:\.\d+)?(?![\w.])"
_JSON_VALUE = rf"(?P<other>{STRING}(?=\s*:))|{STRING}|{_NUMBER}"
_SCRIPT_VALUE = rf"(?P<other>{SCRIPT_COMMENT})|{SCRIPT_STRING}|{_NUMBER}"
_ATTRIBUTES_WITH_TEXT = r"title|alt|label|placeholder|content|value|datetime|aria-label|data-.+"


def texts_of(source: PageSource) -> Iterator[str]:
    """Each stretch of text, with its white space made plain."""
    found: list[str] = []

    def note(text: str) -> str:
        found.append(text)
        return text

    if source.language is Language.HTML:
        found += markup.shown_texts(source.text)
    elif source.language is Language.TEXT:
        found += source.text.split("\n")
    else:
        substituted(source, note)
    return (" ".join(text.split()) for text in found if text.strip())


def substitution(new: Mapping[str, str]) -> Substitution:
    """Of whole words and whole numbers, in any letter case."""
    olds = sorted(new, key=len, reverse=True)
    pattern = re.compile("|".join(f"({as_whole_words(old)})" for old in olds), re.IGNORECASE)
    return lambda text: pattern.sub(lambda found: new[olds[(found.lastindex or 1) - 1]], text)


def substituted(source: PageSource, change: Substitution) -> str:
    """Markup, links, names and keys stay. `change` must add no character that has a meaning in code."""
    if source.language is Language.HTML:
        return _in_html(source.text, change)
    if source.language is Language.JSON:
        return _in_code(source.text, _JSON_VALUE, change)
    if source.language is Language.SCRIPT:
        return _in_code(source.text, _SCRIPT_VALUE, change)
    return change(source.text) if source.language is Language.TEXT else source.text


def replacing(new: Mapping[str, str]) -> WebChange:
    change = substitution(new)
    return rewriting(lambda source, _: substituted(source, change))


def _in_html(page: str, change: Substitution) -> str:
    def attributes(tag: Token) -> Attributes:
        return [
            (name, change(value) if value and re.fullmatch(_ATTRIBUTES_WITH_TEXT, name) else value)
            for name, value in markup.without_integrity(tag.attributes)
        ]

    def text(token: Token) -> str:
        if token.within == "script":
            return _in_code(token.text, _SCRIPT_VALUE, change)
        return token.text if token.within == "style" else change(token.text)

    return markup.rewritten(page, attributes, text)


def _in_code(code: str, values: str, change: Substitution) -> str:
    def in_value(found: re.Match[str]) -> str:
        literal = found[0]
        if found["other"]:
            return literal
        if literal[0].isdecimal():
            return new if re.fullmatch(_NUMBER, new := change(literal)) else literal
        if "\\" in literal:
            with suppress(ValueError):
                text = json.loads(literal)
                # A script in a page must not spell out the tag that ends it.
                return literal if (new := change(text)) == text else json.dumps(new).replace("</", "<\\/")
        return literal[0] + change(literal[1:-1]) + literal[-1]

    return re.sub(values, in_value, code)
