"""How far a number may be from the expected one."""

import re
from decimal import MAX_EMAX, MIN_EMIN, ROUND_UP, Context, Decimal
from typing import Any

from test_agent.matchers import json_path
from test_agent.matchers.json_path import JsonPath

# It has more digits than any tolerance and rounds away from 0, so a difference that is too large never looks smaller.
EXACT = Context(prec=200, rounding=ROUND_UP, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])
_WANTED = "a number of 0 or more, such as 0.01"


def within(one: Decimal | int, other: Decimal | int, tolerance: Decimal) -> bool:
    return EXACT.subtract(one, other).copy_abs() <= tolerance


def read_tolerance(value: Any) -> Decimal:
    """From TOML's number, or from YAML's text."""
    text = str(value).strip()
    if not re.fullmatch(r"([0-9]{1,40}(\.[0-9]{1,40})?|\.[0-9]{1,40})([eE][-+]?[0-9]{1,2})?", text):
        raise ValueError(f"must be {_WANTED}")
    return Decimal(text)


def read_tolerances(value: Any) -> dict[JsonPath, Decimal]:
    if not isinstance(value, dict):
        raise ValueError('must give a number for each path, such as 0.01 for ".[].price"')
    tolerances = {}
    for text, number in value.items():
        path = json_path.parse(text)
        try:
            tolerances[path] = read_tolerance(number)
        except ValueError:
            raise ValueError(f"must give {text} {_WANTED}") from None
    return tolerances
