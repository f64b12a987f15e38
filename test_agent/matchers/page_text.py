"""Whether a string of a result stood on a page."""

import html
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from test_agent.core import escapes
from test_agent.matchers import folding

_TAG = r"<[a-zA-Z/!][^<>]*>"
_MAY_BE_CUT = 30  # characters


def as_it_reads(page: str) -> str:
    """Without tags and entities."""
    return html.unescape(re.sub(_TAG, " ", page))


class PageTexts:
    """Each page as it reads, and as its source, where attributes and the data of its scripts stand."""

    def __init__(self, pages: Iterable[str], addresses: Collection[str] = ()) -> None:
        readings = (each for page in pages for each in (as_it_reads(page), *escapes.layers_of(page)))
        self._text = "\0".join(dict.fromkeys(_key(html.unescape(each)) for each in readings))
        self._addresses, self._hosts = addresses, {urlsplit(each).netloc for each in addresses}

    def have(self, text: str) -> bool:
        """White space does not count, since it comes and goes with the markup. A link may be relative."""
        spellings = [text]
        if re.fullmatch(r"https?://\S+", text):
            if text in self._addresses:
                return True
            with suppress(ValueError):
                url = urlsplit(text)
                name = url.path.rstrip("/").rpartition("/")[2]
                if url.netloc in self._hosts or _key(f"//{url.netloc}") in self._text:
                    spellings += [f"{name}?{url.query}" if url.query else name]
            spellings += list(map(unquote, spellings))
        return any(self._has_whole(key) for each in spellings if (key := _key(each)))

    def _has_whole(self, key: str) -> bool:
        """Not within a longer word or number, unless it is so long that a script may have cut it there."""
        for pattern in (re.escape(key), " ?".join(map(re.escape, key.replace(" ", "")))):
            for found in re.finditer(pattern, self._text):
                before, after = (
                    self._text[max(0, found.start() - 2) : found.start()],
                    self._text[found.end() : found.end() + 2],
                )
                if len(key) > _MAY_BE_CUT or not (_joins(key[0], before[::-1]) or _joins(key[-1], after)):
                    return True
        return False


def _joins(end: str, outside: str) -> bool:
    if end.isdecimal():
        return re.match(r"[.,]?\d", outside) is not None
    return folding.has_case(end) and folding.has_case(outside[:1])


def _key(text: str) -> str:
    return " ".join(folding.normal(folding.plain_dashes(folding.straight_quotes(folding.visible(text)))).split())
