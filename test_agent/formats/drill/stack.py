"""Bringing a drill suite's stack up, and down again whatever happens."""

import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from test_agent.app import services
from test_agent.app.services import RunningService
from test_agent.core import process
from test_agent.core.errors import SetupError
from test_agent.core.settings import Ready, Service
from test_agent.core.shield import shielded
from test_agent.formats.drill.injecting import InjectedFile, content_of, environment_of, injected, keyring_of
from test_agent.formats.drill.nodes import file_name
from test_agent.formats.drill.suite_file import READY_SECONDS, DrillSuite
from test_agent.formats.kind import SetUpContext

CONFIGURE_SECONDS, TEARDOWN_SECONDS = 900.0, 120.0


@asynccontextmanager
async def brought_up(suite: DrillSuite, grounds: SetUpContext) -> AsyncIterator[Sequence[RunningService]]:
    keyring, env = keyring_of(suite, grounds.settings), environment_of(suite, grounds.settings)
    files = [
        InjectedFile(suite.root / os.path.expanduser(file.target), content_of(file, keyring), file.mode)
        for file in suite.files
    ]
    stack = AsyncExitStack()
    try:
        await stack.enter_async_context(injected(files, grounds.note))
        yield await _Stack(suite, grounds, env, stack).start() if grounds.starts else []
    finally:
        await shielded(stack.aclose())


class _Stack:
    """Every teardown command runs before what is left is stopped, so that it finds what it is to stop."""

    def __init__(self, suite: DrillSuite, grounds: SetUpContext, env: Mapping[str, str], stack: AsyncExitStack) -> None:
        self._suite, self._grounds, self._env = suite, grounds, env
        self._children, self._teardowns = AsyncExitStack(), AsyncExitStack()
        stack.push_async_exit(self._children)
        stack.push_async_exit(self._teardowns)

    def _keep_log(self, name: str, text: str) -> None:
        self._grounds.keep_log(f"{self._suite.name}/{file_name(name)}", text)

    async def start(self) -> list[RunningService]:
        suite = self._suite
        await self._require_free_ports()
        self._teardowns.push_async_callback(self._tear_down, "teardown", suite.teardown, self._env)
        for number, line in enumerate(suite.configure, 1):
            if (finished := await self._run(f"configure-{number}", line, self._env, CONFIGURE_SECONDS)).trouble:
                raise SetupError(f"`{line}`, of configure, {finished.trouble}", quoted=finished.stdout)
        up: list[RunningService] = []
        for part in suite.parts:
            service = self._service(part.name, part.setup, part.ready, part.environment)
            self._teardowns.push_async_callback(self._tear_down, f"{part.name}-teardown", part.teardown, service.env)
            # The suite's check tells of its last command, unless an earlier one has met it already.
            checked = part is suite.parts[-1] and suite.ready and not services.answers(suite.ready)
            if part.setup:
                starting = services.started(service, suite.root, self._keep_log)
                up.append(await self._children.enter_async_context(starting))
            if part.ready:
                await services.wait_until_ready(f"the service {part.name}", part.ready, up[-1:] if part.setup else up)
            elif not checked:
                await self._settle(up[-1])
        if suite.ready:
            await services.wait_until_ready(f"the suite {suite.name}", suite.ready, up)
            if up and suite.ready.port and services.is_a_daemons(suite.ready.port, up):
                await self._settle(up[-1])  # the script that started that may yet be seeding it
        return [*up, *self._watches(up)]

    def _service(self, name: str, setup: str | None, ready: Ready | None, own: Mapping[str, str]) -> Service:
        return Service(name, process.shell(setup or ""), {**self._env, **own}, ready, detaches=True)

    async def _require_free_ports(self) -> None:
        ours = [(part.name, part.ready) for part in self._suite.parts if part.setup]
        ours += [(name, self._suite.ready) for name, _ in ours[-1:]]
        if self._grounds.repeating:
            await services.end_daemons([ready for _, ready in ours if ready], self._grounds.services.up)
        try:
            services.require_free_ports([self._service(name, None, ready, {}) for name, ready in ours])
        except SetupError as error:
            raise SetupError(f"{error}, or pass --no-setup") from None

    def _watches(self, up: Sequence[RunningService]) -> list[RunningService]:
        """Any command that detaches may stand behind the ports that belong to no one command."""
        ports = [self._suite.ready, *(part.ready for part in self._suite.parts if not part.setup)]
        return [each._replace(service=each.service._replace(ready=ready)) for ready in ports if ready for each in up]

    async def _settle(self, one: RunningService) -> None:
        seconds = self._suite.ready.timeout if self._suite.ready else READY_SECONDS
        if not await services.wait_until_settled(one, seconds):
            what = f"{one.service.name} of {self._suite.name} had neither ended nor opened a port after {seconds:g} s"
            self._grounds.warn(f"{what}, and was left running; give it a ready_check, or move it to configure")

    async def _run(self, name: str, line: str, env: Mapping[str, str], seconds: float) -> process.ProcessResult:
        command = process.shell(line)
        finished = await process.run(
            command, cwd=self._suite.root, env=env, timeout=seconds, log=True, leftovers=self._children
        )
        self._keep_log(name, finished.stdout)
        return finished

    async def _tear_down(self, name: str, lines: Sequence[str], env: Mapping[str, str]) -> None:
        for number, line in enumerate(lines, 1):
            try:
                trouble = (await self._run(f"{name}-{number}", line, env, TEARDOWN_SECONDS)).trouble
            except SetupError as error:  # such as a full disk, which must not keep the next command from running
                trouble = f"met an error: {error}"
            if trouble:
                self._grounds.warn(f"`{line}`, of the teardown of {self._suite.name}, {trouble}")
