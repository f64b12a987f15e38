"""Pass rates, as results and baselines hold them."""

from collections.abc import Iterable
from typing import NamedTuple


class PassRate(NamedTuple):
    passed: int
    runs: int  # without those that could not be judged

    @property
    def failed(self) -> int:
        return self.runs - self.passed

    @property
    def share(self) -> float:
        return self.passed / self.runs if self.runs else 0.0

    def __str__(self) -> str:
        return f"{self.passed:,} of {self.runs:,}"


def pooled(rates: Iterable[PassRate]) -> PassRate:
    return PassRate(*map(sum, zip(PassRate(0, 0), *rates, strict=True)))


class PastRate(NamedTuple):
    """A case's scheduled attempts in an earlier run."""

    started: str
    passed: int
    runs: int

    @property
    def rate(self) -> PassRate:
        return PassRate(self.passed, self.runs)


class AcceptedRate(NamedTuple):
    """A case's entry in its target's baseline."""

    passed: int
    runs: int
    fingerprint: str
    until: str  # when the last of those runs started
    model: str | None = None

    @property
    def rate(self) -> PassRate:
        return PassRate(self.passed, self.runs)
