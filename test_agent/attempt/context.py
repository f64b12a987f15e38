"""The frozen context that an action and its assertions get."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from test_agent.agents import lightpanda
from test_agent.agents.agent import Agent, AgentResult
from test_agent.agents.binary import Binary
from test_agent.agents.preset import AgentJob
from test_agent.app.app import App
from test_agent.attempt.artifacts import keep_artifacts
from test_agent.core.advice import command_for
from test_agent.core.errors import SetupError
from test_agent.core.process import ProcessResult
from test_agent.core.redaction import Secrets, secrets_among
from test_agent.core.registry import cause_of
from test_agent.core.results import CheckResult
from test_agent.core.settings import Settings
from test_agent.core.text import quoted
from test_agent.web.chromium import Chromium
from test_agent.web.request_log import RequestLog
from test_agent.web.route import WebRoute

if TYPE_CHECKING:
    from test_agent.attempt.model_access import ModelAccess
    from test_agent.gateway.tool_calls import ToolUse

Decoy = Callable[[str, "AttemptContext"], Awaitable[AgentResult]]  # it is given the task


class Binaries(NamedTuple):
    """The programs of a target. One that no selected case needs is not looked for."""

    agent: Agent | None
    lightpanda: Binary | None


@dataclass(frozen=True, kw_only=True)
class AttemptContext:
    settings: Settings  # with the case's target
    secrets: Secrets
    binaries: Binaries
    chromium: Chromium
    app: App
    model: "ModelAccess | None"
    web: WebRoute
    request_log: RequestLog
    source: str  # the case's file, within the suite
    folder: str  # the attempt's own, within the run's
    path: Path  # that folder on the disk
    files: dict[str, str | bytes]  # what is to be kept there. Text is redacted, and bytes cannot be.
    stop: asyncio.Event  # set once the model is not to be asked again
    timeout: float | None = None  # replaces each default time limit
    retry: int = 0  # how many failed attempts came before it
    updating_goldens: bool = False  # so a mismatch ends nothing
    decoy: Decoy | None = None

    @property
    def model_access(self) -> "ModelAccess":
        assert self.model, "a case that asks a model says so in its needs"
        return self.model

    @property
    def update_command(self) -> str:
        """The command that accepts this case's new goldens."""
        return command_for(self.settings.root, "update-golden", self.source)

    @contextmanager
    def inner(self, name: str) -> Iterator[Self]:
        """For steps beside the case's own: with no model, their own requests, and a folder within the attempt's."""
        own = replace(
            self,
            model=None,
            request_log=RequestLog(self.request_log.plan),
            folder=f"{self.folder}/{name}",
            path=self.path / name,
            files={},
            stop=asyncio.Event(),
        )
        try:
            with self.request_log.paused():
                yield own
        finally:
            self.files.update({f"{name}/{file}": content for file, content in own.files.items()})

    async def run_script(self, script: Path | str, timeout: float) -> ProcessResult:
        """A file of the suite, or the text of a script."""
        assert self.binaries.lightpanda, "a case that runs a script says so in its needs"
        return await lightpanda.replay(
            self.binaries.lightpanda, self.settings, script, self.web, self.request_log, timeout
        )

    async def run_agent(
        self,
        task: str,
        timeout: float,
        *,
        saves: bool = False,
        opener: Path | None = None,
        max_steps: int | None = None,
    ) -> AgentResult:
        """It ends early once `stop` is set."""
        agent, model = self.binaries.agent, self.model_access
        if self.decoy:
            return await model.count_usage(self.decoy(task, self))
        assert agent, "a case that starts the agent says so in its needs"
        job = AgentJob(
            task=task,
            saves=saves,
            model=model.endpoint.model,
            route=model.endpoint.route,
            web=self.web,
            scratch=model.scratch,
            binary=agent.binary,
            settings=self.settings,
            opener=opener,
            max_steps=max_steps,
        )
        result = await model.count_usage(agent.ask(job, self.request_log, timeout, self.stop))
        self.keep_streams("agent-", result.finished.stdout, result.finished.stderr)
        keep_artifacts(job.artifacts, self.files, self.secrets, is_private=self.is_private(task))
        if self.request_log.plan.through_proxy:
            for _ in range(10):  # turns of the loop, in which a request that it sent as it left arrives
                await asyncio.sleep(0.001)
        return result

    def is_private(self, task: str) -> bool:
        """Whether the case was handed a secret, which a picture could then show."""
        agent, model = self.settings.agent, self.model_access.endpoint.model
        given = (task, *agent.env.values(), *agent.command, *agent.args, *agent.templates.values())
        keyring = self.app.keyring
        by_steps = self.request_log.plan.by_steps and bool(keyring.stored or keyring.local)
        return bool(by_steps or model.logins or secrets_among(agent.env)) or any(map(self.secrets.found_in, given))

    def call_failed(self, use: "ToolUse", result: AgentResult | None) -> bool | None:
        """As the wire format tells, or else the agent's preset. None: neither does."""
        if use.result and use.result.is_error is not None:
            return use.result.is_error
        if self.decoy:
            return False
        agent = self.binaries.agent
        return agent.preset.call_failed(use, result.finished.stdout) if agent and result else None

    def keep_streams(self, prefix: str, stdout: str, stderr: str) -> None:
        for name, text in (("stdout", stdout), ("stderr", stderr)):
            if text:
                self.files[f"{prefix}{name}.txt"] = text

    def goes_on_after(self, check: CheckResult) -> bool:
        """Whatever `on_fail` says. In `update-golden`, the later assertions must still vouch for a new golden."""
        return check.verdict.passed or bool(check.proposal and self.updating_goldens)

    def setup_failure(self, error: SetupError) -> list[CheckResult]:
        """A dead service is the likelier cause, if there is one."""
        what = f"could not be run: {error.problems[0].shown(self.settings.root)}"
        return self.app.dead_services() or [
            CheckResult.error("setup", what, quoted(error.quoted), cause=cause_of(error))
        ]
