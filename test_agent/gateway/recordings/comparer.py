"""Holding a request to a recorded one. Each pair of messages is compared once, however often it is sent again."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from test_agent.core.exact_json import map_strings
from test_agent.core.isolation import isolated
from test_agent.core.sanitizer import Sanitizer
from test_agent.gateway.recordings import masks
from test_agent.gateway.recordings.ids import IdMention, blanked
from test_agent.gateway.recordings.parts import is_system
from test_agent.gateway.traits import AgentTraits
from test_agent.gateway.wire import Body
from test_agent.matchers.difference import ABSENT, same

_MASK_SECONDS = 30.0


class _Pair(NamedTuple):
    """Two parts that stand in the same place."""

    given: tuple[Any, Any]  # holding them keeps their ids from being used again
    old: Any  # masked, unless the two were equal as they came
    new: Any
    is_equal: bool
    moved: dict[str, str]
    old_ids: Sequence[IdMention] = ()
    new_ids: Sequence[IdMention] = ()


class RequestDiff(NamedTuple):
    old: Body  # for a diff
    new: Body
    is_equal: bool
    moved: dict[str, str]  # each port, with the one that stands there now
    old_ids: Sequence[IdMention]  # which are blank in `old` and `new`
    new_ids: Sequence[IdMention]


class RequestComparer:
    """`own` are the user's regexes, and `varying` are ours."""

    def __init__(self, own: Sequence[str], varying: Sequence[str], sanitizer: Sanitizer, traits: AgentTraits) -> None:
        self._own, self._patterns, self._sanitizer = own, [*own, *varying], sanitizer
        self._traits = traits
        self._pairs: dict[tuple[int, int], _Pair] = {}

    async def compare(self, old: Body, new: Body, messages_key: str) -> RequestDiff:
        """Raises `Unfinished` for a user's regex."""
        places = list(_places(old, new))
        await self._learn(
            {
                (id(a), id(b)): (a, b, key == messages_key)
                for key, _, a, b in places
                if (id(a), id(b)) not in self._pairs
            }
        )
        sides: list[Body] = [{key: [] for key in side} for side in (old, new)]
        is_equal = old.keys() == new.keys()
        moved: dict[str, str] = {}
        old_ids: list[IdMention] = []
        new_ids: list[IdMention] = []
        for key, is_item, a, b in places:
            pair = self._pairs[id(a), id(b)]
            is_equal &= pair.is_equal
            moved |= pair.moved
            old_ids += pair.old_ids
            new_ids += pair.new_ids
            for side, part in zip(sides, (pair.old, pair.new), strict=True):
                if part is not ABSENT and is_item:
                    side[key].append(part)
                elif part is not ABSENT:
                    side[key] = part
        return RequestDiff(sides[0], sides[1], is_equal, moved, old_ids, new_ids)

    async def _learn(self, pairs: dict[tuple[int, int], tuple[Any, Any, bool]]) -> None:
        """Each pair comes with whether it is among the messages."""
        differing = {}
        for ids, (old, new, is_message) in pairs.items():
            if same(old, new):
                mentions = self._blanked(new, is_message)[1]
                self._pairs[ids] = _Pair((old, new), new, new, True, {}, mentions, mentions)
            else:
                differing[ids] = old, new
        # A text that is a secret only in this run has been taken out of the request, and not of the recording.
        parts = [part for old, new in differing.values() for part in (self._sanitizer.hide_in(old), new)]
        masked = iter(await self._masked([part for part in parts if part is not ABSENT]))
        for ids, given in differing.items():
            sides = self._traits.cut_alike(*(ABSENT if part is ABSENT else next(masked) for part in given))
            (old, old_ids), (new, new_ids) = (self._blanked(part, pairs[ids][2]) for part in sides)
            moved = {} if any(part is ABSENT for part in given) else masks.moved_ports(*given)
            self._pairs[ids] = _Pair(given, old, new, same(old, new), moved, old_ids, new_ids)

    def _blanked(self, part: Any, is_message: bool) -> tuple[Any, list[IdMention]]:
        """Without what the agent itself varies. A system prompt's ids are examples."""
        for pattern, replacement in self._traits.masks.items():
            part = map_strings(part, partial(re.sub, pattern, replacement))
        has_ids = self._traits.ids.kinds and is_message and not is_system(part)
        return blanked(self._traits.ids, part) if has_ids else (part, [])

    async def _masked(self, parts: list[Any]) -> Any:
        if self._own and parts:
            return await isolated(masks.masked, self._patterns, parts, timeout=_MASK_SECONDS)
        return masks.masked(self._patterns, parts)


def _places(old: Body, new: Body) -> Iterator[tuple[str, bool, Any, Any]]:
    """Each field, or each item of one that is a list on both sides."""
    for key in {**old, **new}:
        a, b = old.get(key, ABSENT), new.get(key, ABSENT)
        if isinstance(a, list) and isinstance(b, list):
            yield from ((key, True, *items) for items in zip_longest(a, b, fillvalue=ABSENT))
        else:
            yield key, False, a, b
