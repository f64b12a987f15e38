"""Showing how a request differs from the recorded one, and the settings that would hide that."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from test_agent.core.results import CheckResult, DiffRow, Verdict
from test_agent.core.text import changed_words
from test_agent.gateway.wire import Body
from test_agent.matchers.difference import ABSENT, Difference, align, as_lines, differences
from test_agent.matchers.json_path import for_every_item, show

MOST_DIFFERENCES = 8
_CONTEXT = 30  # characters on each side of a change
_MOST_SETTINGS = 10
_TOKEN = r"[\w.:+/=-]*\w"  # a number, a time or an id
_NUMBER = r"\d[\d.:]*"
_UNSTEADY = r"\{\{[^{}]*\}\}|\w*\d\w*"  # what is masked already, or may be equal by chance
_TEXT_KEYS = ("content", "text", "output", "input", "instructions", "system")


class Drift(NamedTuple):
    """How a request differs from the recorded one."""

    turn: int
    old: Body
    new: Body
    rows: tuple[DiffRow, ...]
    more: int


def drift_check(drifts: Sequence[Drift], *, is_expected: bool) -> CheckResult:
    """What a tolerant replay met. Unless the user has just changed it, it varies by itself, and a mask may help."""
    distinct: dict[tuple[str | None, str | None], DiffRow] = {}
    for row in (row for drift in drifts for row in drift.rows):
        distinct.setdefault((row.old, row.new), row)
    rows = tuple(distinct.values())[:MOST_DIFFERENCES]
    lines = as_lines(rows, len(distinct) - len(rows) + max(drift.more for drift in drifts))
    if is_expected:
        return CheckResult("drift", Verdict.PASS, "", tuple(lines), diff=rows)
    if settings := settings_to_hide([(drift.old, drift.new) for drift in drifts]):
        lines += ["If that varies by itself, add this under [recordings]; it needs no new recording:", *settings]
    else:
        lines.append("If that varies by itself, add a regex for it to mask under [recordings].")
    return CheckResult.failed("drift", f"differs at turn {drifts[0].turn}", *lines, diff=rows)


def request_differences(old: Any, new: Any) -> Iterator[Difference]:
    """A long text gives one for each changed line, cut down to the change."""
    for path, before, after in _by_line(old, new):
        yield Difference(path, *(_excerpts(before, after) if _are_texts(before, after) else (before, after)))


def _by_line(old: Any, new: Any) -> Iterator[Difference]:
    for found in differences(old, new):
        if _are_texts(found.old, found.new):
            was, now = found.old.split("\n"), found.new.split("\n")
            for at, new_at in align(was, now):
                yield Difference(
                    found.path, ABSENT if at is None else was[at], ABSENT if new_at is None else now[new_at]
                )
        else:
            yield found


def _are_texts(*values: Any) -> bool:
    return all(isinstance(value, str) for value in values)


def _excerpts(old: str, new: str) -> Iterator[str]:
    before, was, now, after = changed_words(old, new)
    before = before if len(before) <= _CONTEXT else f"…{before[-_CONTEXT:]}"
    after = after if len(after) <= _CONTEXT else f"{after[:_CONTEXT]}…"
    return (before + each + after for each in (was, now))


def settings_to_hide(requests: Sequence[tuple[Any, Any]]) -> list[str]:
    """Lines of TOML for `[recordings]`, for pairs of requests. What was added or reworded gets none."""
    masks: dict[str, None] = {}
    paths: dict[str, None] = {}
    for path, old, new in (each for pair in requests for each in _by_line(*pair)):
        in_a_text = any(step in _TEXT_KEYS for step in path)
        if _are_texts(old, new) and (found := _masks(old, new, needs_context=not in_a_text)):
            masks |= dict.fromkeys(found)
        elif not in_a_text and isinstance(path[-1], str) and path != ("(path)",):
            paths[show(for_every_item(path))] = None
    lists = {"mask": list(masks)[:_MOST_SETTINGS], "ignore": list(paths)[:_MOST_SETTINGS]}
    return [f"{key} = [{', '.join(map(_toml_string, texts))}]" for key, texts in lists.items() if texts]


def _masks(old: str, new: str, *, needs_context: bool) -> list[str]:
    """For two lines that differ only in some tokens. The words beside a token keep its mask from hiding others."""
    was, now = (re.split(f"({_TOKEN})", line) for line in (old, new))
    if was[::2] != now[::2]:
        return []
    steady = [part if part == other else "0" for part, other in zip(was, now, strict=True)]
    masks = []
    for at in (at for at, part in enumerate(was) if part != now[at]):
        label = re.findall(r"^(?:[A-Za-z_]+[:=/-]+)*", changed_words(was[at], now[at])[0])[0]  # as in `id=7`
        values = [side[at].removeprefix(label) for side in (was, now)]
        shape = _NUMBER if all(re.fullmatch(_NUMBER, value) for value in values) else _TOKEN
        before = re.split(_UNSTEADY, "".join(steady[max(0, at - 4) : at]))[-1] + label
        after = re.split(_UNSTEADY, "".join(steady[at + 1 : at + 5]))[0]
        if re.search(r"\w", before):
            masks.append(_escaped(before.lstrip()) + shape)
        elif re.search(r"\w", after):
            masks.append(shape + _escaped(after.rstrip()))
        elif needs_context or len(was) > 3:
            return []
        else:
            masks.append(rf"(?m)^{_escaped(was[0])}(?=\S*\d){shape}{_escaped(was[2])}$")
    return masks


def _escaped(text: str) -> str:
    """More readable than `re.escape`, which escapes spaces."""
    return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text).replace("\t", r"\t")


def _toml_string(text: str) -> str:
    return f"'{text}'" if text.isprintable() and "'" not in text else json.dumps(text, ensure_ascii=False)
