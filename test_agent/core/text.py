"""Making foreign text fit to show."""

import re
import string
from collections.abc import Sequence

_IN_A_WORD = string.ascii_letters + string.digits
QUOTE = "| "

_ESCAPES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[()][0-B]|\x1b[78]|\x9b[0-9;]+m"
_CONTROLS = "[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069]"
CONTROL_CODE = f"{_ESCAPES}|{_CONTROLS}"


def plain(text: str) -> str:
    """Text without colour or control codes, with LF for every sort of line break."""
    return re.sub("\r\n|[\r\x0b\x0c\x85\u2028\u2029]", "\n", re.sub(CONTROL_CODE, "", text))


def without_colour(text: str) -> str:
    return re.sub(_ESCAPES, "", text)


def quoted(text: str) -> str:
    """Evidence that an agent or a page wrote. It stays whole until it has been redacted; see `excerpt`."""
    return QUOTE + text if text.strip() else ""


def excerpt(evidence: str, lines: int = 12, width: int = 400) -> list[str]:
    """One piece of evidence as a few short lines. Of quoted text, the end is kept."""
    if not evidence.startswith(QUOTE):
        return [clip(one_line(evidence), 2 * width)] if evidence else []
    earlier, *last = ("\n" + evidence.removeprefix(QUOTE).strip("\n").rstrip()).rsplit("\n", lines)
    dropped = [f"… {count(earlier.count(chr(10)), 'earlier line')}"] if earlier else []
    return dropped + [QUOTE + clip(line, width) for line in last]


def one_line(text: str) -> str:
    return plain(text).replace("\n", " ")


def inert(line: str) -> str:
    """It cannot pose as a command to CI. GitHub obeys `##[` anywhere in a line, and `::` after any indentation."""
    line = line.replace("##[", "## [")
    return line.replace("::", ": :", 1) if line.lstrip().startswith("::") else line


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def shared_start(one: Sequence[object], other: Sequence[object]) -> int:
    """The length of what both begin with."""
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def changed_words(old: str, new: str) -> tuple[str, str, str, str]:
    """What both begin with, the whole words that differ in each, and what both end with."""
    before = old[: shared_start(old, new)].rstrip(_IN_A_WORD)
    old, new = old[len(before) :], new[len(before) :]
    after = old[len(old) - shared_start(old[::-1], new[::-1]) :].lstrip(_IN_A_WORD)
    return before, old.removesuffix(after), new.removesuffix(after), after


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def p_value(p: float) -> str:
    return f"p = {p:.2g}" if p >= 1e-6 else "p < 0.000001"
