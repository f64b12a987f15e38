"""Asking the user whether to write a change."""

import sys

from test_agent.core.errors import SetupError


def can_ask() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout))


def ask(what_is: str) -> str:
    """`accept`, `reject` or `skip`. `what_is` goes before "left unchanged", if the input ends."""
    while True:
        try:
            typed = input("    [a]ccept, [r]eject or [s]kip? ").strip().lower()
        except EOFError:
            raise SetupError(f"the input ended before the review did; {what_is} left unchanged") from None
        for answer in ("accept", "reject", "skip"):
            if typed and answer.startswith(typed):
                return answer
