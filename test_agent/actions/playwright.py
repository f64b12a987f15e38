"""Running a probe: one test for `@playwright/test` that prints data."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from test_agent.actions.action import EVERY_OUTCOME, Needs
from test_agent.assertions.outcome import Outcome
from test_agent.attempt.context import AttemptContext
from test_agent.core.files import read_text
from test_agent.core.output import Output
from test_agent.tools.probe import code
from test_agent.tools.probe.execution import Probe, ProbeContext, run_probe


@dataclass(frozen=True)
class RunProbe:
    """The output is the JSON that it printed last."""

    script: Path
    fallback: Path | None = None  # runs on every other attempt

    needs = Needs()
    assertions = ()
    sources = EVERY_OUTCOME

    @property
    def definition(self) -> object:
        return [read_text(path) for path in (self.script, self.fallback) if path]

    @asynccontextmanager
    async def perform(self, context: AttemptContext) -> AsyncIterator[Outcome]:
        settings = context.settings
        path = self.fallback if self.fallback and context.retry % 2 else self.script
        probe = Probe(code.of_a_file(read_text(path), path), context.timeout or code.SECONDS, path)
        probe_context = ProbeContext(settings, context.web, context.secrets, settings.environ, context.path)
        result = await run_probe(probe, probe_context, context.request_log.pids)
        context.keep_streams("", result.stdout, result.stderr)
        if result.setup_error:
            raise result.as_error()
        details = {"fallback": os.path.relpath(path, settings.root)} if path == self.fallback else {}
        output = Output(result.data.text if result.data else result.stdout, details, data=result.data)
        yield Outcome(context=context, output=output, probe=result, doubts=context.request_log.doubts)
