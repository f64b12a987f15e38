"""English number words as digits."""

import re
from typing import NamedTuple

from text_to_num import find_numbers

SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALE = "|".join(SCALES)
_TOKEN = r"[^\W_]+|(?!(?<=[^\W\d])-[^\W\d])\S"  # a hyphen between words is as good as a space

# What text2num does not read, in words that it does.
_REWORDINGS = (
    (rf"\bhalf a (?=(?:{_SCALE})\b)", "0.5 "),
    (rf"\ba (?=(?:{_SCALE})\b)", "one "),
    (rf"\b({_SCALE}) and a half\b", r"and a half \1"),
    (r"\b(thousand|million|billion), (?=[a-z-]+ (?:hundred|thousand|million)\b)", r"\1 "),
)
# What it would take for a number, or for a part of one. The first group of each is that word.
_NO_NUMBERS = (
    r"\b(?:no|any|every|some|the|this|which|each|another|other|first|last|next)[ -](one)\b"
    rf"(?![ -](?:{_SCALE}|point)\b)",
    r"\b(one)(?:'s|-(?:off|time|way)| by one| another)\b",
    r"\bthat (one)(?! (?!is\b|was\b|has\b)\w)\b",  # but not in `I found that one item is left`
    r"\bone by (one)\b",
    r"\b([a-z]+)(?:[ -](?:half|thirds|(?<=one.)third)|-quarters?)\b",
    r"\b(o|[a-z]+s)\b",  # `hundreds`
    r"(?<!hundred )(?<!thousand )(?<!illion )\b(and)\b",
    r"(?<=hundred )(and) [a-z-]+ hundred\b",
)


class _Token(NamedTuple):
    """As text2num asks for it."""

    found: re.Match[str]
    is_left_out: bool

    def text(self) -> str:
        return self.found[0].lower()

    def not_a_number_part(self) -> bool:
        return self.is_left_out

    def nt_separated(self, previous: "_Token") -> bool:
        return False


def with_digits(text: str, *, ordinals: bool = False) -> str:
    """`twenty-one` as `21`. A scale alone stays a word, since it may belong to digits, as in `1.2 million`."""
    for pattern, words in _REWORDINGS:
        text = re.sub(pattern, words, text, flags=re.IGNORECASE)
    left_out = {found.start(1) for pattern in _NO_NUMBERS for found in re.finditer(pattern, text, re.IGNORECASE)}
    tokens = [_Token(found, found.start() in left_out) for found in re.finditer(_TOKEN, text)]
    parts, at = [], 0
    for number in find_numbers(tokens, "en", threshold=0):
        first, last = tokens[number.start], tokens[number.end - 1]
        if first.text() not in SCALES and (ordinals or not number.is_ordinal):
            parts += [text[at : first.found.start()], number.text]
            at = last.found.end()
    return re.sub(r"(?i)(?<![\d.])(\d+) and a half\b", r"\1.5", "".join(parts) + text[at:])
