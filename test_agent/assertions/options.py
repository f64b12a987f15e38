"""Reading what `request`, `tool` and `tools` ask for: what is to occur, how often, and with which fields."""

from typing import Any, NamedTuple

from test_agent.assertions.keys import BOUNDS
from test_agent.assertions.spec import AssertionSpec
from test_agent.core import values
from test_agent.core.errors import unknown
from test_agent.core.yaml_file import as_json

_COUNT = values.spelt(values.whole(0, 10**6))


class Times(NamedTuple):
    least: int = 1
    most: int | None = None

    def allows(self, number: int) -> bool:
        return self.least <= number and not self.is_exceeded_by(number)

    def is_exceeded_by(self, number: int) -> bool:
        return self.most is not None and number > self.most

    def is_settled_by(self, number: int) -> bool:
        """Whether further ones, which we may not have seen, could change nothing."""
        return self.is_exceeded_by(number) or (self.most is None and number >= self.least)

    def __str__(self) -> str:
        if self.most is None:
            return f"at least {how_often(self.least)}"
        if self.least == self.most:
            return how_often(self.most)
        return f"{self.least} to {self.most} times" if self.least else f"at most {how_often(self.most)}"


def times_of(spec: AssertionSpec) -> Times:
    return spec.options["times"] or Times()


def how_often(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number, f"{number:,} times")


def read_times(value: Any) -> Times:
    if not isinstance(value, dict):
        return Times(number := _COUNT(value), number)
    if others := sorted(value.keys() - BOUNDS.keys()):
        raise ValueError(f"has an {unknown('key', others[0], BOUNDS)}")
    times = Times(_COUNT(value.get("min", 0)), _COUNT(value["max"]) if "max" in value else None)
    if times == Times(0, None):
        raise ValueError("allows any number, which proves nothing; give a min above 0, or a max")
    if times.is_exceeded_by(times.least):
        raise ValueError("has a min above its max")
    return times


def read_fields(value: Any) -> Any:
    if not isinstance(value, dict) or not value:
        raise ValueError("must be names with their values, such as {item: mug, qty: 2}")
    return as_json(value)


def read_body(value: Any) -> Any:
    return as_json(value) if value and isinstance(value, list) else read_fields(value)


def read_names(value: Any) -> list[str]:
    if not isinstance(value, list) or not value:
        raise ValueError("must be a list of tools, such as [goto, click]")
    return list(map(values.words, value))
