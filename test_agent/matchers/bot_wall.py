"""Detecting a CAPTCHA or a bot wall, but not a page that is about one, or that has one in a form."""

import re
from collections.abc import Mapping
from contextlib import suppress
from html.parser import HTMLParser

ADVICE = "We never try to get past one. If it is this machine's address that is blocked, set LP_HTTP_PROXY."
_LONGEST = 1200  # characters of text. A wall has little to say.
_HEADERS = {"cf-mitigated": "challenge", "x-amzn-waf-action": "challenge|captcha"}
_TITLE = (
    r"just a moment\W*|attention required!? \| cloudflare"
    r"|(robot|human|bot) (check|verification)|captcha( check| required| challenge)?"
)
# Each speaks to the visitor.
_DEMAND = (
    r"(verify|verifying|confirm|prove|make sure|making sure) (that )?you( a|')re (a |not a )?(human|robot|bot)"
    r"|are you (a )?(robot|human)\?|checking (your browser|if the site connection is secure)"
    r"|unusual traffic from your|enable javascript and cookies to continue|pardon our interruption"
    r"|(enter|type) the characters you see|press (&|and) hold to confirm|sorry, you have been blocked"
    r"|(complete|solve) (the|this) (security check|captcha|challenge)( below)? to (continue|access|proceed)"
)
_WIDGET = r"g-recaptcha|h-captcha|cf-turnstile|px-captcha|captcha-delivery\.com|_cf_chl_opt|/_incapsula_resource"


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.title, self.fields, self.is_article = "", 0, False
        self.words: list[str] = []
        self._within: str | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: (value or "").lower() for name, value in attrs}
        takes_text = tag == "textarea" or (
            tag == "input" and given.get("type", "text") in ("text", "email", "password")
        )
        self.fields += takes_text and "captcha" not in "".join(given.values())
        self.is_article |= tag == "article"
        if tag in ("script", "style", "title", "code", "blockquote", "q"):
            self._within = self._within or tag

    def handle_endtag(self, tag: str) -> None:
        self._within = None if tag == self._within else self._within

    def handle_data(self, data: str) -> None:
        if self._within == "title":
            self.title += data
        elif not self._within:
            self.words += data.split()


def says_wall(text: str) -> bool:
    """For a page's text, or its Markdown."""
    words = " ".join(text[: 20 * _LONGEST].replace("\\", "").replace("’", "'").lower().split())
    unquoted = re.sub(r'“[^”]*”|(?<=\w )"[^"]*"', "", words)
    return len(words) <= _LONGEST and re.search(_DEMAND, unquoted) is not None


def is_wall(html: str, headers: Mapping[str, str]) -> bool:
    """The names of `headers` are in lower case."""
    if any(re.fullmatch(pattern, headers.get(name, "")) for name, pattern in _HEADERS.items()):
        return True
    page = _Page()
    with suppress(AssertionError):  # on some broken declarations
        page.feed(html)
        page.close()
    text = " ".join(page.words)
    if len(text) > _LONGEST or page.is_article or page.fields > 1:
        return False
    is_only_a_widget = not page.fields and len(text) < 200 and re.search(_WIDGET, html.lower())
    is_so_titled = len(text) < 400 and re.fullmatch(_TITLE, " ".join(page.title.lower().split()))
    return bool(is_only_a_widget or is_so_titled or says_wall(f"{page.title}. {text}"))
