"""Tokens, and what they cost."""

from collections.abc import Iterable
from typing import NamedTuple

from test_agent.core.text import count


class Tokens(NamedTuple):
    input: int  # with those that were read from a cache, or written to one
    output: int  # with the thinking
    cached: int = 0
    thinking: int = 0
    cache_written: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output

    @classmethod
    def sum(cls, parts: "Iterable[Tokens]") -> "Tokens":
        return cls(*map(sum, zip(cls(0, 0), *parts, strict=True)))


class Price(NamedTuple):
    """Dollars for a million tokens."""

    input: float
    output: float
    cached: float
    cache_written: float | None = None  # None: as any other input


class Spent(NamedTuple):
    """What a live model was paid. Where something is not known, the figure is the known part."""

    tokens: int = 0
    usd: float = 0.0
    uncounted: bool = False
    unpriced: bool = False

    @property
    def known_usd(self) -> float | None:
        return None if self.unpriced else self.usd

    @property
    def cost(self) -> str:
        if self.unpriced:
            return f"unknown, and at least {dollars(self.usd)}" if self.usd else "unknown"
        return dollars(self.usd)

    @property
    def at_least(self) -> str:
        return f"at least {dollars(self.usd)}" if self.unpriced else dollars(self.usd)

    def shown(self) -> str:
        shown = f"{count(self.tokens, 'token')}, cost {self.cost}"
        return f"at least {shown}" if self.uncounted else shown


def total(parts: Iterable[Spent]) -> Spent:
    tokens, usd, uncounted, unpriced = zip(Spent(), *parts, strict=True)
    return Spent(sum(tokens), round(sum(usd), 9), any(uncounted), any(unpriced))


def dollars(usd: float) -> str:
    """A small amount keeps enough digits not to read as nothing."""
    if usd >= 1 or usd == round(usd, 2):
        return f"${usd:,.2f}"
    return f"${max(usd, 1e-9):.{4 if usd >= 0.001 else 6 if usd >= 0.00001 else 9}f}"
