"""Pairing as many items as can be, where two may be paired if their numbers are close enough.

Being close is not transitive. With a tolerance of 1, [1, 2] equals [2, 3] only if 2 is not paired with 2.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from decimal import MAX_EMAX, MIN_EMIN, ROUND_FLOOR, Context, Decimal
from itertools import product
from math import floor
from typing import NamedTuple

from test_agent.matchers.tolerance import within

_FLOOR = Context(prec=60, rounding=ROUND_FLOOR, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])
_LAST_CELL = Decimal(10**50)
_GRID_AXES = 3


class Point(NamedTuple):
    numbers: tuple[Decimal, ...]
    item: int


_Check = Callable[[int, int], bool]


def cell_of(number: Decimal, tolerance: Decimal) -> int:
    """Numbers within the tolerance are in the same cell, or in neighbours."""
    return floor(max(-_LAST_CELL, min(_FLOOR.divide(number, tolerance), _LAST_CELL)))


def pair_within_tolerance(
    old: list[Point], new: list[Point], tolerances: Sequence[Decimal], check: _Check | None
) -> tuple[list[int], list[int]]:
    """The items of each side that stay unpaired. `check` is a further condition on two items."""
    old, new = sorted(old), sorted(new)
    if len(tolerances) == 1:
        partners = _along_a_line(old, new, tolerances[0])
    elif len(old) == len(new) and all(_fit(*pair, tolerances, check) for pair in zip(old, new, strict=True)):
        return [], []
    else:
        partners = _Search(old, new, tolerances, check).partners()
    taken = set(partners.values())
    return [each.item for each in old if each not in partners], [each.item for each in new if each not in taken]


def _fit(one: Point, other: Point, tolerances: Sequence[Decimal], check: _Check | None) -> bool:
    return all(map(within, one.numbers, other.numbers, tolerances)) and (not check or check(one.item, other.item))


def _along_a_line(old: list[Point], new: list[Point], tolerance: Decimal) -> dict[Point, Point]:
    """With one number in each, it is always best to pair the smallest."""
    partners, i, j = {}, 0, 0
    while i < len(old) and j < len(new):
        if within(old[i].numbers[0], new[j].numbers[0], tolerance):
            partners[old[i]] = new[j]
            i, j = i + 1, j + 1
        elif old[i].numbers < new[j].numbers:
            i += 1
        else:
            j += 1
    return partners


class _Search:
    """A maximum matching by augmenting paths. A grid keeps each point from being tried with every other."""

    def __init__(self, old: list[Point], new: list[Point], tolerances: Sequence[Decimal], check: _Check | None) -> None:
        self._old, self._new, self._tolerances, self._check = old, new, tolerances, check
        cells = {point: tuple(map(cell_of, point.numbers, tolerances)) for point in (*old, *new)}
        spread = [len(set(axis)) for axis in zip(*cells.values(), strict=True)]
        axes = sorted(range(len(tolerances)), key=lambda axis: -spread[axis])[:_GRID_AXES]
        self._cells = {point: tuple(cell[axis] for axis in axes) for point, cell in cells.items()}
        self._partner: dict[Point, Point] = {}  # of an old point
        self._owner: dict[Point, Point] = {}  # of a new one
        self._unseen: dict[tuple[int, ...], list[Point]] = {}
        self._exhausted: set[tuple[Decimal, ...] | Point] = set()

    def partners(self) -> dict[Point, Point]:
        self._start_a_round()
        for point in self._old:
            if found := next(self._take_fitting(point), None):
                self._partner[point], self._owner[found] = found, point
        paired = 0
        while paired < len(self._partner) < min(len(self._old), len(self._new)):
            paired = len(self._partner)
            self._start_a_round()
            self._augment()
        return self._partner

    def _start_a_round(self) -> None:
        self._unseen, self._exhausted = defaultdict(list), set()
        for point in reversed(self._new):
            self._unseen[self._cells[point]].append(point)

    def _take_fitting(self, point: Point) -> Iterator[Point]:
        """Each new point is given once in a round."""
        kind = point if self._check else point.numbers
        if kind in self._exhausted:
            return
        for cell in product(*((at, at - 1, at + 1) for at in self._cells[point])):
            others = self._unseen.get(cell, [])
            for at in reversed(range(len(others))):
                if _fit(point, others[at], self._tolerances, self._check):
                    yield others.pop(at)
        self._exhausted.add(kind)

    def _augment(self) -> None:
        """From all unpaired old points at once, looks for a chain of swaps that ends at an unpaired new one."""
        queue = [(point, point) for point in self._old if point not in self._partner]
        reached_from: dict[Point, Point] = {}
        done: set[Point] = set()
        for start, point in queue:
            if start in done:
                continue
            for found in self._take_fitting(point):
                reached_from[found] = point
                if found not in self._owner:
                    self._swap_back_from(found, reached_from)
                    done.add(start)
                    break
                queue.append((start, self._owner[found]))

    def _swap_back_from(self, end: Point | None, reached_from: dict[Point, Point]) -> None:
        while end:
            point = reached_from[end]
            earlier = self._partner.get(point)
            self._partner[point], self._owner[end] = end, point
            end = earlier
