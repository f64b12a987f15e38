"""Timing two things in turns, so that the machine's moods hit both."""

import statistics
from collections.abc import Callable

import click


def compare(title: str, ours: Callable[[], float], baseline: Callable[[], float], rounds: int) -> None:
    """Each function does the work once, and gives its seconds."""
    pairs = [(ours(), baseline()) for _ in range(rounds + 1)][1:]  # the first warms up
    ratios = [one / other for one, other in pairs]
    one, other = (statistics.median(times) for times in zip(*pairs, strict=True))
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}; {one:.3g} s and {other:.3g} s; {rounds} rounds"
    click.echo(f"{title:<52}  {statistics.median(ratios):.2f}× ({spread})")
