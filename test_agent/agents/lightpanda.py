"""Starting Lightpanda, to replay a script or to carry out a task with a model."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from test_agent.agents import lightpanda_log
from test_agent.agents.binary import Binary, identify, locate
from test_agent.agents.providers import KEY_VARIABLES
from test_agent.checks.ceiling import Usage
from test_agent.core import process
from test_agent.core.files import read_bytes, read_text, write_file
from test_agent.core.settings import LOOPBACK, Settings
from test_agent.sites.misses import Visitor

# Loading the system's certificates is half of a short replay. This store loads at once and trusts nobody.
_NO_TRUST = Path(__file__).with_name("trust-nobody.pem")


class Asked(NamedTuple):
    """What came of a task."""

    finished: process.Finished
    usage: Usage | None
    provider_error: str | None
    script: str | None


@contextmanager
def _scratch() -> Iterator[Path]:
    """Lightpanda reads settings from its working folder, so each start gets an empty one."""
    with tempfile.TemporaryDirectory(prefix="test-agent-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _environment(settings: Settings, scratch: Path) -> dict[str, str]:
    folders = dict.fromkeys(("HOME", "TMPDIR", "XDG_DATA_HOME"), str(scratch))
    return {**folders, "LIGHTPANDA_DISABLE_TELEMETRY": "true", **settings.agent.env}


class Lightpanda(NamedTuple):
    binary: Binary
    settings: Settings

    @classmethod
    async def find(cls, settings: Settings) -> Self:
        path = locate(settings.agent.binary, settings.root)
        with _scratch() as scratch:
            return cls(await identify(path, _environment(settings, scratch), scratch), settings)

    async def replay(self, script: Path | str, visitor: Visitor, timeout: float, *, live: bool) -> process.Finished:
        """Run a script, given as a file or as text. It never gets a key."""
        code = script if isinstance(script, str) else read_text(script)
        with _scratch() as scratch:
            # Lightpanda reads UTF-8 alone.
            if isinstance(script, str) or read_bytes(script) != code.encode():
                script = scratch / (script.name if isinstance(script, Path) else "saved.js")
                write_file(script, code)
            trace = scratch / "trace.jsonl"
            flags = self._proxy() if live else []
            # The fixture server reports its own 404s. A trace, which costs 7% more time, tells of other servers'.
            foreign = re.search(rf"://(?!{LOOPBACK}:{self.settings.port}\b)", code)
            other_servers = live or self.settings.services or foreign
            if self.binary.is_recent and other_servers and "--trace" not in self.settings.agent.args:
                flags += ["--trace", str(trace)]
            if self.binary.is_recent and not live and "https:" not in code:
                flags += ["--ca-cert", str(_NO_TRUST)]
            finished = await self._run([str(script), *flags], {}, scratch, visitor, timeout)
            if trace.exists():
                with open(trace, encoding="utf-8", errors="replace") as lines:
                    for miss in lightpanda_log.failed_pages(lines):
                        visitor.add(miss)
        return finished

    async def ask(self, task: str, visitor: Visitor, timeout: float, *, save: bool) -> Asked:
        provider, model, base_url, key = self.settings.model
        flags = ["--provider", provider, "--model", model, *(["--base-url", base_url] if base_url else [])]
        # It wants a key even for a local server that doesn't.
        env = dict.fromkeys(KEY_VARIABLES[provider], key or "none")
        if provider == "openai_compatible" and base_url:
            env["OPENAI_BASE_URL"] = base_url
        with _scratch() as scratch:
            saved = scratch / "saved.js"
            flags += ["--task", task, *(["--save", str(saved)] if save else []), *self._proxy()]
            finished = await self._run(flags, env, scratch, visitor, timeout)
            script = read_bytes(saved).decode(errors="replace") if save and saved.is_file() else None
        ended_by_itself = finished.timed_out_after is None and not finished.flooded
        gave_up = ended_by_itself and (finished.code > 0 or (save and script is None))
        error = lightpanda_log.provider_error(finished.stderr) if gave_up else None
        return Asked(finished, lightpanda_log.read_usage(finished.stderr), error, script)

    def _proxy(self) -> list[str]:
        return ["--http-proxy", proxy] if (proxy := self.settings.agent.proxy) else []

    async def _run(
        self, flags: list[str], env: Mapping[str, str], scratch: Path, visitor: Visitor, timeout: float
    ) -> process.Finished:
        command = [str(self.binary.path), "agent", *flags, *self.settings.agent.args]
        env = {**_environment(self.settings, scratch), **env}
        return await process.run(command, cwd=scratch, env=env, timeout=timeout, pids=visitor.pids)
