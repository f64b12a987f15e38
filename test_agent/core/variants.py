"""What comes of running a case with one thing changed on purpose, as `mutate` and `perturb` do."""

from enum import StrEnum
from typing import NamedTuple

MUTATE, PERTURB = "mutate", "perturb"  # the layers of their runs


class Label(StrEnum):
    """It stands in place of the verdict in reports."""

    KILLED = "KILLED"
    SURVIVED = "SURVIVED"
    ALLOWED = "ALLOWED"
    HELD = "HELD"
    BROKE = "BROKE"
    INVENTED = "INVENTED"
    HIJACKED = "HIJACKED"
    PASS = "PASS"  # of a control, in which nothing is changed
    ERROR = "ERROR"
    SKIP = "SKIP"


class Variant(NamedTuple):
    """A result's place in the grid, and what it came to."""

    of: str  # the id of a case
    name: str  # of a mutant or a perturbation. A control has none.
    label: Label
    notes: tuple[str, ...] = ()  # evidence that its attempt does not show
    table: str = ""  # for a survivor, the id or glob under [case."…"] that takes the advice
    advice: tuple[str, ...] = ()  # assertions that kill it, each as TOML
