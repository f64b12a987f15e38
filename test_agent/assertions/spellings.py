"""The other ways to read a step's output. A text that stands in any of them is in the output."""

import html
import json
import re
import unicodedata
from collections.abc import Iterator

from test_agent.core import exact_json
from test_agent.core.escapes import LAYERS
from test_agent.core.output import Output
from test_agent.core.text import plain

_JSON_ESCAPES = r'(?:\\u[dD][89abAB][0-9a-fA-F]{2})?\\u[0-9a-fA-F]{4}|\\["\\/nrt]'
_AS_SEEN = str.maketrans("\u00a0\u202f", "  ", "\u00ad\u200b\u2060\ufeff")


def for_a_pattern(output: Output) -> list[str]:
    """As it came, in the tool's other words, without JSON's escapes, and each without control codes."""
    texts = [output.text, *filter(None, [output.also_spelt])]
    if "\\" in output.text and output.part is None:
        texts.append(_strings_of(output.result))
    return list(dict.fromkeys([*texts, *map(plain, texts)]))


def for_a_text(output: Output, expected: str) -> Iterator[str]:
    """Also JSON within lines or strings, and HTML without its entities, each as a reader sees it."""
    is_markup = re.search("html|xml", output.details.get("headers", {}).get("content-type", "")) is not None
    for text in [*for_a_pattern(output), *filter(None, [output.beside])]:
        yield text
        readings = [text]
        # To look for `<script>` in a page is to check that it was escaped.
        if not (is_markup and re.search("[<>=]", expected)):
            readings += [html.unescape(text)] if is_markup else []
            readings += _escaped_strings(text) if output.part is None else []
        for reading in map(plain, readings):
            yield reading
            if not reading.isascii():
                yield unicodedata.normalize("NFC", reading).translate(_AS_SEEN)


def _strings_of(result: str) -> str:
    strings: list[str] = []

    def note(text: str) -> str:
        strings.append(text)
        return text

    exact_json.map_strings(exact_json.loads(result), note)
    return "\n".join(strings)


def _escaped_strings(text: str) -> Iterator[str]:
    """The text with the escapes of JSON's strings undone, wherever those stand, and again for JSON within them."""

    for _ in range(LAYERS):
        inner = re.sub(_JSON_ESCAPES, lambda found: str(json.loads(f'"{found[0]}"')), text) if '"' in text else text
        if inner == text:
            return
        yield (text := inner)
