"""What the fixtures need of a suite. Each part is read once, and only if a test asks for it."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import copy_context
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from test_agent.agents.preset import Preset
from test_agent.agents.registry import preset_of
from test_agent.api.job import QuietConsole
from test_agent.api.suite import read_settings
from test_agent.config.discovery import load_suite
from test_agent.core.errors import Diagnostics
from test_agent.core.settings import Settings
from test_agent.runner.case import Case
from test_agent.web.site import Site, read_sites

T = TypeVar("T")
__tracebackhide__ = True  # pytest would show our arguments, which have the variables


class SuiteParts:
    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self.console = QuietConsole(environ)
        self._environ = environ
        self._context = copy_context()  # which gets the suite's plugins
        self.settings: Settings = self._read(lambda _: read_settings(self.console, root, environ=environ))
        self.preset: Preset = self._read(lambda _: preset_of(self.settings.agent))

    @cached_property
    def site(self) -> Site:
        return self._read(lambda noted: read_sites(self.settings, noted)) or {}

    @cached_property
    def cases(self) -> Sequence[Case]:
        return self._read(lambda noted: load_suite(self.settings.root, self._environ, noted)).cases

    def _read(self, reader: Callable[[Diagnostics], T]) -> T:
        def read() -> T:
            value = reader(diagnostics := Diagnostics())
            diagnostics.raise_errors()
            return value

        return self.console.result_of(lambda: self._context.run(read))
