"""A stream as a recording holds it: each of its texts whole, and its events as templates that take pieces of them.

A secret or a folder may lie across two events, so it can be found, and put back, only in the whole text.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

from test_agent.core import limits
from test_agent.core.redaction import MASK
from test_agent.core.sanitizer import PLACEHOLDER, Sanitizer, is_json
from test_agent.gateway.payloads import StreamBody
from test_agent.gateway.sse import Event

_Path = tuple[str | int, ...]

_LABELS = ("type", "role", "id", "name", "format", "channel")  # within a delta, these come whole
_PLACES = re.compile(r"(?:\w+_)?index|thought")  # these say which text a piece belongs to
_VARYING = rf"({PLACEHOLDER}|(?:127\.0\.0\.1|localhost|\[::1\]):\d+)"


class _Piece(NamedTuple):
    text: int  # its number among the stream's texts
    length: int


def stored(stream: StreamBody, sanitizer: Sanitizer) -> dict[str, Any]:
    events = [{"event": name, "id": identifier, "data": data} for data, name, identifier in stream.events]
    channels: dict[str, list[tuple[int, _Path, str]]] = {}
    for number, event in enumerate(events):
        kind = event["data"].get("type") if isinstance(event["data"], dict) else None
        for channel, path, piece in _pieces(event["data"], ("data",), repr(kind)):
            channels.setdefault(channel, []).append((number, path, piece))
    texts: list[str] = []
    for found in channels.values():
        pieces = [piece for _, _, piece in found]
        if len(pieces) > 1 and any(pieces) and (_is_a_delta(found[0][1]) or _hides_more_joined(pieces, sanitizer)):
            texts.append(sanitizer.hide("".join(pieces)))
            for (number, path, _), length in zip(found, _lengths(pieces, texts[-1], sanitizer.hide), strict=True):
                events[number] = _with(events[number], path, _Piece(len(texts) - 1, length))
    hidden = ({key: part for key, part in event.items() if part is not None} for event in events)
    runs = groupby(enumerate(map(sanitizer.hide_in_reply, hidden)), lambda pair: _shape(pair[1]) or pair[0])
    folded = {"texts": texts, "events": [_folded([event for _, event in run]) for _, run in runs]}
    return folded | {"array": True} if stream.as_array else folded


def _pieces(value: Any, path: _Path, channel: str) -> Iterator[tuple[str, _Path, str]]:
    """Each string that may go on in a later event, with a name for the text that it is a piece of."""
    if isinstance(value, dict):
        channel += repr([(key, item) for key, item in value.items() if item and _PLACES.fullmatch(key)])
        for key, item in value.items():
            yield from _pieces(item, (*path, key), f"{channel}/{key}")
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from _pieces(item, (*path, at), channel if isinstance(item, dict) else f"{channel}/{at}")
    elif isinstance(value, str) and path[-1] not in _LABELS:
        yield channel, path, value


def _is_a_delta(path: _Path) -> bool:
    return "delta" in path or path[-3::2] == ("parts", "text")


def _hides_more_joined(pieces: list[str], sanitizer: Sanitizer) -> bool:
    """For strings that are not known to go on."""

    def masks_in(text: str) -> int:
        return len(re.findall(rf"{PLACEHOLDER}|{re.escape(MASK)}", sanitizer.hide(text)))

    return len(set(pieces)) > 1 and masks_in("".join(pieces)) > sum(map(masks_in, pieces))


def _lengths(pieces: Sequence[str], hidden: str, hide: Callable[[str], str]) -> list[int]:
    """Where `hidden`, which is the pieces joined and hidden, is cut. A cut through a secret falls near its place."""
    if hidden == "".join(pieces):
        return list(map(len, pieces))
    ends = [0]
    waiting: list[str] = []
    for number, piece in enumerate(pieces, 1):
        waiting.append(piece)
        start, part = ends[-1], hide("".join(waiting))
        if number == len(pieces) or hidden.startswith(part, start):
            end = len(hidden) if number == len(pieces) else start + len(part)
            ends += [min(start + offset, end) for offset in accumulate(map(len, waiting[:-1]))]
            ends.append(end)
            waiting = []
    return [end - start for start, end in pairwise(ends)]


def _leaves(value: Any, path: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, key))
    else:
        yield path, value


def _with(value: Any, path: Sequence[str | int], leaf: Any) -> Any:
    """A copy with another value at the path."""
    if not path:
        return leaf
    copy = value.copy()
    copy[path[0]] = _with(value[path[0]], path[1:], leaf)
    return copy


def _shape(event: dict[str, Any]) -> list[tuple[_Path, int | None]] | None:
    """What the events of one template share. None for one that brings no piece."""
    shape = [(path, leaf.text if isinstance(leaf, _Piece) else None) for path, leaf in _leaves(event)]
    return shape if any(text is not None for _, text in shape) else None


def _folded(run: list[dict[str, Any]]) -> dict[str, Any]:
    template, fill = run[0], []
    for column in zip(*map(_leaves, run), strict=True):
        path, first = column[0]
        leaves = [leaf for _, leaf in column]
        if isinstance(first, _Piece):
            fill.append({"at": list(path), "text": first.text, "lengths": [piece.length for piece in leaves]})
        elif any(repr(leaf) != repr(first) for leaf in leaves):
            fill.append({"at": list(path), "values": leaves})
        else:
            continue
        template = _with(template, path, None)
    return template | {"fill": fill} if fill else template


def streamed(kept: dict[str, Any], restore: Callable[[Any, bool], Any]) -> StreamBody:
    """The other way round. `restore` takes a value, and whether it stands within JSON. Raises one of `MALFORMED`."""
    lengths: list[list[int]] = [[] for _ in kept["texts"]]
    for template in kept["events"]:
        own = [fill for fill in template.get("fill", ()) if "text" in fill]
        for row in zip(*(fill["lengths"] for fill in own), strict=True):
            for fill, length in zip(own, row, strict=True):
                lengths[fill["text"]].append(length)
    pieces = [iter(_pieces_of(text, each, restore)) for text, each in zip(kept["texts"], lengths, strict=True)]
    events, size = [], 0
    for template in kept["events"]:
        fills = template.get("fill", ())
        blank = restore({key: value for key, value in template.items() if key != "fill"}, False)
        columns = [fill["lengths"] if "text" in fill else restore(fill["values"], False) for fill in fills]
        rows = list(zip(*columns, strict=True)) or [()]
        size += len(json.dumps(blank, ensure_ascii=False, separators=(",", ":"))) * len(rows)
        if size > 2 * limits.REQUEST_BYTES:
            raise ValueError("it expands to more than the limit for a reply")
        for row in rows:
            event = blank
            for fill, value in zip(fills, row, strict=True):
                event = _with(event, fill["at"], next(pieces[fill["text"]]) if "text" in fill else value)
            events.append(Event(event["data"], event.get("event"), event.get("id")))
    return StreamBody(events, kept.get("array") is True)


def _pieces_of(text: str, lengths: list[int], restore: Callable[[Any, bool], Any]) -> list[str]:
    """The restored text in pieces. The last takes what is left, so a text can be edited by hand."""
    parts, within_json = re.split(_VARYING, text), is_json(text)
    restored = [restore(part, within_json) if at % 2 else part for at, part in enumerate(parts)]
    old, new = ([0, *accumulate(map(len, each))] for each in (parts, restored))
    cuts = [0]
    for offset in accumulate(lengths[:-1]):
        at = bisect_right(old, offset) - 1
        cuts.append(max(cuts[-1], min(new[at] + offset - old[at], new[min(at + 1, len(parts))])))
    whole = "".join(restored)
    return [whole[start:end] for start, end in pairwise([*cuts, len(whole)])]
