"""Matching a user's regexes. Call these through `isolated`: a regex can take for ever."""

import re


def matching(patterns: list[str], text: str, ignore_case: bool = False) -> list[bool]:
    return [re.search(pattern, text, re.IGNORECASE if ignore_case else 0) is not None for pattern in patterns]


def last_match(pattern: str, group: int | str, texts: list[str]) -> str | None:
    for text in reversed(texts):
        if matches := list(re.finditer(pattern, text)):
            found: str | None = matches[-1][group]
            return found
    return None
