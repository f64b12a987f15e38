"""The one sort of registry that plugins add to: its built-in entries, and then those of the suite at hand."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from test_agent.core.errors import SetupError
from test_agent.core.hooks import hooks_of
from test_agent.core.results import Cause

T = TypeVar("T")


class PluginError(SetupError):
    """A plugin is broken, which says nothing about the thing under test. The message names it."""


def cause_of(error: SetupError) -> Cause:
    return Cause.PLUGIN if isinstance(error, PluginError) else Cause.SETUP


class Plugin(NamedTuple):
    name: str  # of its entry point, or as the settings name it
    origin: str  # its package and version, or the settings file
    code: Path | None = None  # its file, or the folder of its package


class Registration(NamedTuple):
    """One thing that a plugin adds."""

    plugin: Plugin
    kind: str
    name: str

    @property
    def title(self) -> str:
        return f"the {self.kind} {self.name} of the plugin {self.plugin.name}"


# The entries that the suite's plugins add. Reading a suite's settings replaces them, and each task or thread keeps
# those of its own context, so one process can run several suites at once.
REGISTERED: ContextVar[Mapping[Registration, Any]] = ContextVar("registered")


class PluginEntries(Mapping[str, T]):
    """Those of one kind, as they are at each look. They follow those in `beside`."""

    def __init__(self, kind: str, beside: Mapping[str, T] = {}) -> None:
        self._kind, self._beside = kind, beside

    def _now(self) -> dict[str, T]:
        own = {each.name: entry for each, entry in REGISTERED.get({}).items() if each.kind == self._kind}
        return {**self._beside, **own}

    def __getitem__(self, name: str) -> T:
        return self._now()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._now())

    def __len__(self) -> int:
        return len(self._now())


class Registry(Mapping[str, T]):
    """`module` registers the built-in entries. `adapt` makes an entry of what a plugin registers.

    A copy that is made on import must be of `built_in`, since the import may happen while any suite is loaded.
    """

    def __init__(self, kind: str, module: str, adapt: Callable[[Registration, object], T]) -> None:
        self.kind, self.adapt, self._module = kind, adapt, module
        self.from_plugins = PluginEntries[T](kind)

    @cached_property
    def built_in(self) -> Mapping[str, T]:
        entries: dict[str, T] = {}
        hooks_of(sys.modules[self._module], self._module)[f"register_{self.kind}s"](register=entries.__setitem__)
        return entries

    def __getitem__(self, name: str) -> T:
        return self.built_in[name] if name in self.built_in else self.from_plugins[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self.built_in, *self.from_plugins])

    def __len__(self) -> int:
        return len(self.built_in) + len(self.from_plugins)
