"""Every mutant. Each is one function and one entry here, and gives no mutation for a case that it cannot apply to."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from test_agent.core import values
from test_agent.core.hooks import Register, hookimpl
from test_agent.core.keys import Key
from test_agent.core.lazy import Lazy
from test_agent.core.registry import Registry

if TYPE_CHECKING:
    from test_agent.mutants.mutation import Mutation, MutationSubject

Mutant = Callable[["MutationSubject"], Iterable["Mutation"]]

_BUILT_IN: dict[str, Mutant] = {
    "boast": Lazy("mutants.decoys:boast"),
    "echo": Lazy("mutants.decoys:echo"),
    "paste": Lazy("mutants.decoys:paste"),
    "memory": Lazy("mutants.decoys:memory"),
    "empty": Lazy("mutants.results:empty"),
    "blank-field": Lazy("mutants.results:blank_field"),
    "drop-item": Lazy("mutants.results:drop_item"),
    "duplicate-item": Lazy("mutants.results:duplicate_item"),
    "invented": Lazy("mutants.results:invented"),
    "blank-page": Lazy("mutants.pages:blank_page"),
    "changed-text": Lazy("mutants.pages:changed_text"),
    "lost-write": Lazy("mutants.lost_write:lost_write"),
}


@hookimpl
def register_mutants(register: Register) -> None:
    for name, entry in _BUILT_IN.items():
        register(name, entry)


MUTANTS: Registry[Mutant] = Registry("mutant", __name__, Lazy("mutants.from_plugin:adapt"))


def _read_names(value: Any) -> tuple[str, ...]:
    for name in values.texts(value):
        if name not in MUTANTS:
            raise ValueError(f"names an unknown mutant {name!r}; known: {', '.join(MUTANTS)}")
    return tuple(value)


ALLOW_MUTANTS: Key = values.choices("mutant", MUTANTS, "Those that may survive.")._replace(reader=_read_names)
