"""The texts that a response shows, and putting others in their place."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from test_agent.core.exact_json import STRING
from test_agent.matchers.text_search import as_whole_words
from test_agent.web.changes import markup
from test_agent.web.changes.handler import WebChange
from test_agent.web.changes.markup import Token
from test_agent.web.changes.source import Language, PageSource, rewriting

Substitution = Callable[[str], str]

SCRIPT_STRING = rf"{STRING}|'[^'\\\n]*(?:\\.[^'\\\n]*)*'|`[^`\\]*(?:\\.[^`\\]*)*`"
# Comments and regexes, in which a quote starts no string.
SCRIPT_ASIDE = r"(?<![:\\])//[^\n]*|/\*(?s:.*?)\*/|(?<=[(,=:]) ?/(?:\\.|[^/\\\n]){1,200}/"
_NUMBER = r"(?<![\w.$])\d+(?:\.\d+)?(?![\w.])"
_JSON_VALUE = rf"{STRING}(?P<other>(?=\s*:))?|{_NUMBER}"
_SCRIPT_VALUE = rf"(?P<other>{SCRIPT_ASIDE}|(?:[=!<>]=|[<>(]|case) ?{_NUMBER})|{SCRIPT_STRING}|{_NUMBER}"
_ADDRESS = r"(?=[^/]*/)(?=[^A-Za-z]*[A-Za-z])\S+"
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
    """Of whole words and whole numbers, in any letter case. `petrel` alone is rather an id of "Petrel", and stays."""
    olds = sorted(new, key=len, reverse=True)
    pattern = re.compile("|".join(f"({as_whole_words(old)})" for old in olds), re.IGNORECASE)

    def change(text: str) -> str:
        if re.fullmatch("[a-z_-]+", text) and text not in new:
            return text
        return pattern.sub(lambda found: new[olds[(found.lastindex or 1) - 1]], text)

    return change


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
    def attribute(name: str, value: str) -> str:
        is_text = re.fullmatch(_ATTRIBUTES_WITH_TEXT, name) and not re.fullmatch(_ADDRESS, value)
        return change(value) if is_text else value

    def text(token: Token) -> str:
        if token.within == "script":
            return _in_code(token.text, _SCRIPT_VALUE, change)
        return token.text if token.within == "style" else change(token.text)

    return markup.rewritten(page, attribute, text)


def _in_code(code: str, values: str, change: Substitution) -> str:
    def in_value(found: re.Match[str]) -> str:
        literal = found[0]
        if found["other"] is not None or re.fullmatch(_ADDRESS, literal[1:-1]):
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
