"""What differs between JSON values in which some lists have no order, and some numbers a tolerance."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from test_agent.core.lazy import Lazy
from test_agent.matchers.difference import ABSENT, Difference, align, differences, frozen, same
from test_agent.matchers.json_path import JsonPath, Step
from test_agent.matchers.pairing import Point, cell_of, pair_within_tolerance
from test_agent.matchers.tolerance import within

_closest_pairs = Lazy("matchers.closest:closest_pairs")
_FIELDS_FOR_DEEPDIFF = 8000  # that it may compare for one golden, which takes about a second
_TOLERATED = object()

_Pairs = list[tuple[int | None, int | None]]


class _Rules:
    """Those for one value, with paths that count from it."""

    def __init__(self, unordered: Sequence[JsonPath], tolerances: Sequence[tuple[JsonPath, Decimal]]) -> None:
        self._unordered, self._tolerances = unordered, tolerances
        self._named = {path[0] for path in (*unordered, *dict(tolerances)) if path}
        self._inner: dict[Step, _Rules] = {}
        self.is_strict = not unordered and not tolerances
        self.is_unordered = () in unordered
        self.tolerance = dict(tolerances).get((), Decimal(0))
        self.has_inner_unordered = any(unordered)

    def under(self, step: Step) -> "_Rules":
        step = step if step in self._named else None
        if step not in self._inner:
            starts = ((step,), (None,))
            self._inner[step] = _Rules(
                [path[1:] for path in self._unordered if path[:1] in starts],
                [(path[1:], number) for path, number in self._tolerances if path[:1] in starts],
            )
        return self._inner[step]

    def tolerates(self, value: Any) -> bool:
        return bool(self.tolerance) and isinstance(value, int | Decimal) and not isinstance(value, bool)


def lenient_differences(
    old: Any, new: Any, unordered: Sequence[JsonPath], tolerance: Mapping[JsonPath, Decimal]
) -> Iterator[Difference]:
    """Of two tolerances for one number, that with fewer `[]` in its path counts."""
    rules = _Rules(unordered, sorted(tolerance.items(), key=lambda entry: -entry[0].count(None)))
    return _Comparison(_FIELDS_FOR_DEEPDIFF).differences(old, new, rules, ())


class _Comparison:
    def __init__(self, budget: int) -> None:
        self._budget = budget  # in fields. It decides only how differences are shown.

    def differences(self, old: Any, new: Any, rules: _Rules, path: JsonPath) -> Iterator[Difference]:
        if rules.is_strict or same(old, new):
            yield from differences(old, new, path)
        elif isinstance(old, dict) and isinstance(new, dict):
            for key in sorted(old.keys() | new.keys()):
                yield from self.differences(old.get(key, ABSENT), new.get(key, ABSENT), rules.under(key), (*path, key))
        elif isinstance(old, list) and isinstance(new, list):
            pairs = self._leftovers(old, new, rules.under(None)) if rules.is_unordered else _in_order(old, new, rules)
            for was, now in pairs:
                before, after = ABSENT if was is None else old[was], ABSENT if now is None else new[now]
                step = was if now is None else now
                yield from self.differences(before, after, rules.under(step), (*path, step))
        elif not (rules.tolerates(old) and rules.tolerates(new) and within(old, new, rules.tolerance)):
            yield Difference(path, old, new)

    def _leftovers(self, old: list[Any], new: list[Any], rules: _Rules) -> _Pairs:
        """The items that have no equal on the other side, each with its counterpart if it has one."""
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, items in enumerate((old, new)):
            for at, item in enumerate(items):
                groups[_shape(item, rules)][side].append(at)
        pairs: list[tuple[int, int]] = []
        removed, added = list[int](), list[int]()
        for group in groups.values():
            was, now = _without_equals(old, new, *group, rules)
            pairs += zip(was, now, strict=False)  # these differ only in numbers that have a tolerance
            removed += was[len(now) :]
            added += now[len(was) :]
        closest = self._closest({at: old[at] for at in sorted(removed)}, {at: new[at] for at in sorted(added)}, rules)
        return [
            *sorted([*pairs, *closest.items()], key=lambda pair: pair[1]),
            *((at, None) for at in sorted({*removed} - closest.keys())),
            *((None, at) for at in sorted({*added} - {*closest.values()})),
        ]

    def _closest(self, removed: dict[int, Any], added: dict[int, Any], rules: _Rules) -> dict[int, int]:
        if len(removed) == len(added) == 1:
            return dict(zip(removed, added, strict=True))
        if len(added) > self._budget:
            return {}
        candidates = {at: dict(_fields(item, rules)) for at, item in added.items() if isinstance(item, dict | list)}
        size, chosen = sum(map(len, candidates.values())), {}
        for at, item in removed.items():
            if candidates and isinstance(item, dict | list):
                fields = dict(_fields(item, rules))
                if (cost := size + (len(fields) + 2) * len(candidates)) > self._budget:
                    break
                self._budget -= cost
                chosen[at] = fields
        return dict(_closest_pairs(chosen, candidates)) if chosen else {}


def _shape(value: Any, rules: _Rules) -> Hashable:
    """All that must be the same in two equal values: everything but the tolerated numbers and orders."""
    if isinstance(value, dict) and not rules.is_strict:
        return frozenset([(key, _shape(item, rules.under(key))) for key, item in value.items()])
    if isinstance(value, list) and not rules.is_strict:
        items = [_shape(item, rules.under(at)) for at, item in enumerate(value)]
        return (list, frozenset(Counter(items).items()) if rules.is_unordered else tuple(items))
    return _TOLERATED if rules.tolerates(value) else frozen(value)


def _in_order(old: list[Any], new: list[Any], rules: _Rules) -> _Pairs:
    """Every item, with its counterpart if it has one, so that one insertion is one difference."""
    changed = align(*([_shape(item, rules.under(at)) for at, item in enumerate(side)] for side in (old, new)))
    was, now = (sorted({*range(len(side))} - {pair[at] for pair in changed}) for at, side in enumerate((old, new)))
    pairs: _Pairs = [*changed, *zip(was, now, strict=True)]
    return sorted(pairs, key=lambda pair: (pair[0] if pair[1] is None else pair[1]) or 0)


def _without_equals(
    old: list[Any], new: list[Any], was: list[int], now: list[int], rules: _Rules
) -> tuple[list[int], list[int]]:
    """Of these indexes of items with one shape, those that are left when as many as can be are paired as equal."""
    if not was or not now:
        return was, now
    tolerances = [tolerance for _, _, tolerance in _numbers(old[was[0]], rules)]
    if not tolerances:
        return was[len(now) :], now[len(was) :]

    def points(items: list[Any], indexes: list[int]) -> list[Point]:
        return [Point(tuple(number for _, number, _ in _numbers(items[at], rules)), at) for at in indexes]

    def is_equal(before: int, after: int) -> bool:
        return next(_Comparison(0).differences(old[before], new[after], rules, ()), None) is None

    # Within an inner list without order, the sorted numbers no longer show which item each belongs to.
    needs_more = rules.is_unordered or rules.has_inner_unordered
    return pair_within_tolerance(points(old, was), points(new, now), tolerances, is_equal if needs_more else None)


def _leaves(value: Any, rules: _Rules, place: JsonPath = ()) -> Iterator[tuple[JsonPath, Any, _Rules]]:
    """The items of a list without order share one place."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, rules.under(key), (*place, key))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from _leaves(item, rules.under(at), (*place, None if rules.is_unordered else at))
    else:
        yield place, value, rules


def _numbers(value: Any, rules: _Rules) -> list[tuple[str, Decimal, Decimal]]:
    """The place, value and tolerance of each tolerated number. Two equal values have close ones at each index."""
    leaves = () if rules.is_strict else _leaves(value, rules)
    return sorted((repr(place), leaf, own.tolerance) for place, leaf, own in leaves if own.tolerates(leaf))


def _fields(value: Any, rules: _Rules) -> Iterator[tuple[str, str]]:
    """An item as flat text, in which a tolerated change seldom shows."""
    for place, leaf, own in _leaves(value, rules):
        text = f"~{cell_of(leaf, own.tolerance) // 10}" if own.tolerates(leaf) else f"{leaf!r:.200}"
        yield f"{place} {text}" if None in place else str(place), text
