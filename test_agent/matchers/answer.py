"""What an answer in words is expected to be."""

from typing import NamedTuple

from test_agent.matchers import folding

MATCHES = ("contains", "substring", "exact", "regex")


class Expectation(NamedTuple):
    expected: str
    match: str = "contains"
    absent: str = ""

    @property
    def whole_words(self) -> bool:
        return self.match != "substring"


def is_blank(text: str) -> bool:
    return not folding.visible(text).strip()
