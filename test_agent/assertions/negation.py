"""Detecting whether a regex or a jq filter may hold because something is absent. Unread text satisfies those."""

import re


def in_a_regex(pattern: str) -> bool:
    return re.search(r"\(\?<?!|\[\^.*(?:\$|\\Z)", pattern) is not None


def forbidding_nothing(pattern: str) -> str:
    """The regex, with each negative look-ahead made one that always holds."""
    return re.sub(r"(?<!\\)\(\?!", "(?=|", pattern)


def in_jq(program: str) -> bool:
    return re.search(r"\b(?:not|all|false|null|isempty)\b|!=|<|==\s*(?:0|\[\])", program) is not None
