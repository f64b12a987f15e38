"""Any agent, given one task in a scratch folder."""

import asyncio
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from test_agent.agents.binary import UNKNOWN, Binary, identify
from test_agent.agents.preset import AgentJob, AgentOutput, Preset
from test_agent.core import process
from test_agent.core.errors import SetupError
from test_agent.core.files import read_bytes, write_file
from test_agent.core.redaction import Secrets, secrets_in_login
from test_agent.core.scratch import scratch_folder
from test_agent.core.settings import Settings
from test_agent.web.nss import trust_in_chromium
from test_agent.web.request_log import RequestLog


class AgentResult(NamedTuple):
    """What came of a task."""

    finished: process.ProcessResult
    output: AgentOutput
    script: str | None


def environment(preset: Preset, settings: Settings, home: Path) -> dict[str, str]:
    """Agents read settings from their working folder and their HOME, so each start gets empty ones."""
    return {"HOME": str(home), "TMPDIR": str(home), **preset.quiet, **settings.agent.env}


class Agent(NamedTuple):
    preset: Preset
    binary: Binary

    @classmethod
    async def find(cls, preset: Preset, settings: Settings) -> Self:
        path = preset.locate(settings)
        for find in preset.requires.values():
            find(settings)
        if not preset.version_args:
            return cls(preset, Binary(path, UNKNOWN))
        with scratch_folder() as scratch:
            env = environment(preset, settings, scratch)
            args = preset.version_args(settings)
            binary = await identify(path, args, env, scratch, preset.version_seconds, preset.remedy)
        return cls(preset, binary)

    async def ask(
        self, job: AgentJob, request_log: RequestLog, timeout: float, stop: asyncio.Event | None
    ) -> AgentResult:
        launch = self.preset.launch(job)
        work = _prepare_folders(job, self.preset.home_files(job))
        if job.web.certificate and not self.preset.keeps_to_the_proxy:
            await trust_in_chromium(job.web.certificate, job.home, job.settings.environ)
        given = job.scratch / "task.txt" if launch.task_on_stdin else None
        if given:
            write_file(given, job.task)
        env = {**self.preset.variables(job), **environment(self.preset, job.settings, job.home), **launch.env}
        if job.opener:
            env |= {"BROWSER": str(job.opener), "PATH": f"{job.opener.parent}:{env.get('PATH', os.defpath)}"}
        command = [str(self.binary.path), *launch.args]
        finished = await process.run(
            command, cwd=work, env=env, timeout=timeout, pids=request_log.pids, given=given, stop=stop
        )
        renewed = _renewed_logins(job)
        finished = finished._replace(stdout=renewed.redact(finished.stdout), stderr=renewed.redact(finished.stderr))
        script = read_bytes(job.saved).decode(errors="replace") if job.saves and job.saved.is_file() else None
        return AgentResult(finished, await self._output(job, finished, stop), script and renewed.redact(script))

    async def _output(self, job: AgentJob, finished: process.ProcessResult, stop: asyncio.Event | None) -> AgentOutput:
        output = self.preset.read(job, finished)
        if not self.preset.find_answer or finished.trouble or (stop and stop.is_set()):
            return output
        try:
            return output._replace(answer=await self.preset.find_answer(output.answer))
        except SetupError as error:
            error.quoted = output.answer  # which is then kept nowhere else
            raise


def _prepare_folders(job: AgentJob, home_files: Mapping[str, str]) -> Path:
    """Fill the agent's HOME, and give its working folder."""
    work, workspace = job.scratch / "work", job.settings.agent.workspace
    job.home.mkdir(exist_ok=True)
    job.artifacts.mkdir(exist_ok=True)
    work.mkdir(exist_ok=True)
    if workspace:
        try:
            shutil.copytree(workspace, work, symlinks=True, dirs_exist_ok=True)
        except OSError as error:
            raise SetupError(f"cannot copy the workspace: {error}") from None
    files: dict[str, str | bytes] = {**home_files, **job.model.logins}
    for name, content in files.items():
        write_file(job.home / name, content, mode=0o600)
    return work


def _renewed_logins(job: AgentJob) -> Secrets:
    """An agent may swap its token for a new one, which the run's list of secrets lacks."""
    found: set[str] = set()
    for name, before in job.model.logins.items():
        with suppress(SetupError):
            old, new = (
                secrets_in_login(data.decode(errors="replace")) for data in (before, read_bytes(job.home / name))
            )
            found |= set(new) - set(old)
    return Secrets(found)
