"""A passing and a failing attempt at one case, step beside step, and where they first differ."""

from itertools import zip_longest
from typing import Any, NamedTuple

from test_agent.core.results import Attempt, Verdict
from test_agent.pass_rates.comparison import CasePair


class SideStep(NamedTuple):
    """A turn of the model, or without a transcript a line of the timeline or a step."""

    did: str
    given: tuple[tuple[str, str], ...] = ()  # the messages before it, each with its role
    said: str = ""  # beside its tool calls. A real model words that differently each time.


class ShownAttempt(NamedTuple):
    side: int
    attempt: Attempt


class SideBySide(NamedTuple):
    left: ShownAttempt
    right: ShownAttempt
    rows: list[tuple[SideStep | None, SideStep | None]]
    first_difference: int | None  # among the rows


def side_by_side(case: CasePair) -> SideBySide | None:
    """The pass is from the side that did better, and the failure from the other, where they have one."""
    better = int(case.change > 0)
    shown = [
        ShownAttempt(side, attempt) for side in (better, 1 - better) for attempt in (case.a, case.b)[side].by_round
    ]
    passing = next((each for each in shown if each.attempt.verdict == Verdict.PASS), None)
    failing = next((each for each in reversed(shown) if each.attempt.verdict == Verdict.FAIL), None)
    if not passing or not failing:
        return None
    left, right = sorted([passing, failing], key=lambda each: each.side)
    by_turns = bool(left.attempt.talk and right.attempt.talk)
    rows = list(zip_longest(_steps(left.attempt, by_turns=by_turns), _steps(right.attempt, by_turns=by_turns)))
    # Prompts may differ by design, and pages by a clock. So they count only if both sides acted alike.
    acts = (at for at, (one, other) in enumerate(rows) if not one or not other or one.did != other.did)
    inputs = (at for at, (one, other) in enumerate(rows) if one.given != other.given)
    first = next(acts, None)
    return SideBySide(left, right, rows, next(inputs, None) if first is None else first)


def _steps(attempt: Attempt, *, by_turns: bool) -> list[SideStep]:
    if by_turns and attempt.talk:
        return [_turn(call) for call in attempt.talk.calls]
    if attempt.timeline:
        return [SideStep(f"{entry.title} {entry.detail}".strip(), said=entry.result) for entry in attempt.timeline]
    return [SideStep(f"{step.verdict}: {step.name}") for step in attempt.steps]


def _turn(call: Any) -> SideStep:
    given = tuple((str(message.get("role")), str(message.get("text"))) for message in call["messages"])
    calls = "\n".join(f"{each.get('tool')} {each.get('args')}" for each in call["tool_calls"])
    text = str(call.get("error") or call.get("text") or "")
    return SideStep(calls, given, text) if calls else SideStep(text, given)
