"""Finding one secret in a text whose escapes have been undone."""

import re
from collections.abc import Iterator, Sequence

from test_agent.core.escapes import Span
from test_agent.core.text import shared_start

SHORTEST = 4  # masking the dummy key `x` or `1` would wreck every line and hide nothing

_SHORTEST_WRAPPED = 12  # the halves of a shorter one may meet by chance
_LONGEST_PREFIX = 300  # characters that a log may put between two lines
_LINE_END = re.compile(rf"[^\w\n]{{0,{_LONGEST_PREFIX}}}\n")  # with any padding, a box's edge or a backslash
_QUOTES_FOR_ONE = 20  # shell quoting within shell quoting makes 17


def anchor_of(secret: str) -> str:
    """Its longest piece that no quoting changes. A text without that is not worth a search."""
    return max(re.split("""['" ]""", secret), key=len)


def whole(secret: str, text: str) -> Iterator[Span]:
    if anchor_of(secret) == secret:
        at = text.find(secret)
        while at >= 0:
            yield at, at + len(secret)
            at = text.find(secret, at + len(secret))
        return
    # A quote at either end stays single, or it would take in the quotes around the secret.
    inner = "".join(map(_as_quoted, re.findall("""(?s)['"]+|.""", secret[1:-1])))
    yield from (found.span() for found in re.finditer(re.escape(secret[0]) + inner + re.escape(secret[-1]), text))


def _as_quoted(piece: str) -> str:
    """A shell closes its quotes around an apostrophe, SQL and CSV double a quote, and a form has a plus for a space."""
    if piece[0] in "'\"":
        return f"""['"]{{{len(piece)},{_QUOTES_FOR_ONE * len(piece)}}}?"""
    return "[ +]" if piece == " " else re.escape(piece)


def cut_short(secret: str, text: str, shortest: int) -> Iterator[Span]:
    """Other programs cut long values short, as jq does in its errors, and leave the start of a secret."""
    start = text.find(secret[:SHORTEST])
    while start >= 0:
        shared = shared_start(secret, text[start : start + len(secret)])
        # The first dots of the cut may happen to continue the secret, as in a JWT.
        ends = range(start + shared, start + max(shared - 3, shortest) - 1, -1)
        if end := next((at for at in ends if text.startswith(("...", "…", '"...', '"…'), at)), None):
            yield start, end
        start = text.find(secret[:SHORTEST], start + 1)


def line_by_line(lines: Sequence[str], text: str) -> Iterator[Span]:
    """Each line of a secret, where all stand in their order, with a log's prefixes or only spaces between them."""
    start = text.find(lines[0])
    while start >= 0:
        spans = [(start, start + len(lines[0]))]
        for line in lines[1:]:
            if (at := _next_line(line, text, spans[-1][1])) is None:
                break
            spans.append((at, at + len(line)))
        if is_whole := len(spans) == len(lines):
            yield from spans
        start = text.find(lines[0], spans[-1 if is_whole else 0][1])


def _next_line(line: str, text: str, after: int) -> int | None:
    limit = after + _LONGEST_PREFIX + len(line)
    at = text.find(line, after, limit)
    while at >= 0:
        between, following = text[after:at], text[at + len(line) : at + len(line) + 1]
        if not between.strip() or ("\n" in between and not between[-1].isalnum() and not following.isalnum()):
            return at
        at = text.find(line, at + 1, limit)
    return None


def wrapped(secret: str, text: str) -> Iterator[Span]:
    """The pieces of a long secret that a log or a terminal has broken over several lines."""
    if len(secret) < _SHORTEST_WRAPPED or "\n" in secret:
        return
    short_heads = (re.escape(secret[:size]) + _LINE_END.pattern for size in range(1, SHORTEST))
    for head in (re.escape(secret[:SHORTEST]), *short_heads):
        for found in re.finditer(head, text):
            yield from _pieces(secret, text, found.start())


def _pieces(secret: str, text: str, start: int) -> list[Span]:
    size = shared_start(secret, text[start : start + len(secret)])
    spans, rest = [(start, start + size)], secret[size:]
    while rest and (line_end := _LINE_END.match(text, spans[-1][1])):
        if not (piece := _next_piece(rest, text, line_end.end())):
            break
        spans.append(piece)
        rest = rest[piece[1] - piece[0] :]
    return [] if rest else spans


def _next_piece(rest: str, text: str, begin: int) -> Span | None:
    """In the line that starts at `begin`: all the rest of a secret, or a start of it that ends the line."""
    line = text[begin : begin + _LONGEST_PREFIX + len(rest)].partition("\n")[0]
    at = line.find(rest[0])
    while at >= 0:
        if _starts_a_word(line, at):
            size = shared_start(rest, line[at:])
            if size == len(rest) or _LINE_END.match(text, begin + at + size):
                return begin + at, begin + at + size
        at = line.find(rest[0], at + 1)
    return None


def _starts_a_word(line: str, at: int) -> bool:
    return at == 0 or not line[at - 1].isalnum()
