"""Keeping secrets off the terminal and the disk."""

import json
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote, quote_plus, unquote

MASK = "***"
SHORTEST = 4  # masking the dummy key `x` or `1` would wreck every line and hide nothing

_SECRET_NAME = re.compile(
    r"PASSWORD|PASSWD|PASSPHRASE|SECRET|(?:TOKEN|APIKEY|(?:^|_)(?:KEY|PASS))_?\d*$", re.IGNORECASE
)


class Secrets:
    """Known secrets, in each spelling that a log, a URL or JSON gives them."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        values = [value.strip() for value in values if len(value.strip()) >= SHORTEST]
        self._spellings = sorted({form for value in values for form in _spellings(value)}, key=len, reverse=True)
        self._punctuated = sorted({value for value in values if not value.isalnum()}, key=len, reverse=True)

    def found_in(self, text: str) -> bool:
        if any(spelling in text for spelling in self._spellings):
            return True
        return self._redact_escaped(self._redact_encoded(text, ""), "") != text

    def redact(self, text: str, mask: str = MASK, *, cut: bool = True) -> str:
        """`cut` also masks the start of a secret before "...". That is a guess, so kept data goes without it."""
        text = self._redact_encoded(text, mask)
        for spelling in self._spellings:
            text = text.replace(spelling, mask)
            if cut and spelling[:SHORTEST] in text:
                text = _redact_start(text, spelling, mask)
        return self._redact_escaped(text, mask)

    def _redact_escaped(self, text: str, mask: str) -> str:
        """Markdown puts a backslash before punctuation, and each layer of JSON around it doubles that."""
        if "\\" not in text:
            return text
        bare = text.replace("\\", "")
        for value in self._punctuated:
            if value.replace("\\", "") in bare:
                pattern = "".join(c if c.isalnum() else rf"\\{{0,8}}{re.escape(c)}" for c in value)
                text = re.sub(pattern, lambda _: mask, text)
        return text

    def _redact_encoded(self, text: str, mask: str) -> str:
        """Each part of a URL, and each program, has its own set of characters to encode."""
        decoded = unquote(text).replace("+", " ") if "%" in text and self._punctuated else ""
        for value in self._punctuated:
            if value.replace("+", " ") in decoded:
                codes = ("".join(f"%{byte:02X}" for byte in c.encode(errors="replace")) for c in value)
                ways = (
                    f"(?:{'[ +]' if c == ' ' else re.escape(c)}|(?i:{code}))"
                    for c, code in zip(value, codes, strict=True)
                )
                text = re.sub("".join(ways), lambda _: mask, text)
        return text


def _redact_start(text: str, secret: str, mask: str) -> str:
    """Other programs cut long values short, as jq does in its errors, and leave the start of a secret."""
    parts, done = [], 0
    for found in re.finditer(f"(?={re.escape(secret[:SHORTEST])})", text):
        start = found.start()
        shared = SHORTEST
        while shared < len(secret) and text.startswith(secret[shared], start + shared):
            shared += 1
        # The first dots of the cut may happen to continue the secret, as in a JWT.
        ends = range(start + shared, start + max(shared - 3, SHORTEST) - 1, -1)
        end = next((at for at in ends if text.startswith(("...", "…", '"...', '"…'), at)), None)
        if end and start >= done:
            parts += [text[done:start], mask]
            done = end
    return "".join(parts) + text[done:]


def _spellings(value: str) -> set[str]:
    raw = value.encode(errors="replace")
    html = value.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return {
        value,
        json.dumps(value)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
        quote(raw, safe=""),
        quote(raw, safe="!'()*"),  # encodeURIComponent
        quote_plus(raw),
        repr(value)[1:-1],
        repr(value + '"')[1:-2],  # as Python spells it in a text with both sorts of quote
        html,
        *(html.replace('"', d).replace("'", s) for d in ("&quot;", "&#34;") for s in ("'", "&#x27;", "&#39;")),
    }


def secrets_among(variables: Mapping[str, str]) -> list[str]:
    """The values whose names say that they are secret, and the passwords in any URLs."""
    return [*named_secrets(variables).values(), *passwords_in(variables.values())]


def without_switches(variables: Mapping[str, str], inherited: Mapping[str, str]) -> dict[str, str]:
    """A command inherits every variable, and a short one such as USE_KEY=true is more likely a switch."""
    return {name: value for name, value in variables.items() if value != inherited.get(name) or len(value) >= 8}


def named_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if _SECRET_NAME.search(name)}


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
    import base64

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
