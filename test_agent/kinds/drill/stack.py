"""Bringing a drill suite's stack up, and down again whatever happens."""

import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from test_agent.core import process
from test_agent.core.errors import SetupError
from test_agent.core.finishing import regardless
from test_agent.core.settings import Service
from test_agent.kinds.drill.injecting import content_of, environment_of, injected, keyring_of
from test_agent.kinds.drill.nodes import file_name
from test_agent.kinds.drill.suite_file import READY_SECONDS, DrillSuite
from test_agent.kinds.kind import Grounds
from test_agent.sites import services
from test_agent.sites.services import Running

CONFIGURE_SECONDS, TEARDOWN_SECONDS = 900.0, 120.0


@asynccontextmanager
async def brought_up(suite: DrillSuite, grounds: Grounds) -> AsyncIterator[Sequence[Running]]:
    keyring, env = keyring_of(suite, grounds.settings), environment_of(suite, grounds.settings)
    contents = [(file, content_of(file, keyring)) for file in suite.files]
    stack = AsyncExitStack()
    try:
        for file, content in contents:
            stack.enter_context(injected(suite.root / os.path.expanduser(file.target), content, file.mode))
        yield await _Stack(suite, grounds, env, stack).start() if grounds.starts else []
    finally:
        await regardless(stack.aclose())


class _Stack:
    """Every teardown command runs before what is left is stopped, so that it finds what it is to stop."""

    def __init__(self, suite: DrillSuite, grounds: Grounds, env: Mapping[str, str], stack: AsyncExitStack) -> None:
        self._suite, self._grounds, self._env = suite, grounds, env
        self._children, self._teardowns = AsyncExitStack(), AsyncExitStack()
        stack.push_async_exit(self._children)
        stack.push_async_exit(self._teardowns)

    def _keep_log(self, name: str, text: str) -> None:
        self._grounds.keep_log(f"{self._suite.name}/{file_name(name)}", text)

    async def start(self) -> list[Running]:
        suite = self._suite
        last = next((part for part in reversed(suite.parts) if part.setup), None)
        declared = [
            # The suite's own check stands in for that of its last command.
            Service(
                name,
                process.shell(setup or ""),
                {**self._env, **own},
                ready or (suite.ready if part is last else None),
                True,
            )
            for part in suite.parts
            for name, setup, ready, _, own in [part]
        ]
        try:
            ours = [service for part, service in zip(suite.parts, declared, strict=True) if part.setup]
            services.require_free_ports([*ours, *(service._replace(ready=suite.ready) for service in ours[-1:])])
        except SetupError as error:
            raise SetupError(f"{error}, or pass --no-setup") from None
        self._teardowns.push_async_callback(self._tear_down, "teardown", suite.teardown, self._env)
        for number, line in enumerate(suite.configure, 1):
            if (finished := await self._run(f"configure-{number}", line, self._env, CONFIGURE_SECONDS)).trouble:
                raise SetupError(f"`{line}`, of configure, {finished.trouble}", quoted=finished.stdout)
        up: list[Running] = []
        for part, service in zip(suite.parts, declared, strict=True):
            self._teardowns.push_async_callback(self._tear_down, f"{part.name}-teardown", part.teardown, service.env)
            if part.setup:
                up.append(
                    await self._children.enter_async_context(services.started(service, suite.root, self._keep_log))
                )
            if part.ready:
                await services.wait_until_ready(f"the service {part.name}", part.ready, up[-1:] if part.setup else up)
            elif not service.ready:
                await services.wait_until_settled(up[-1], suite.ready.timeout if suite.ready else READY_SECONDS)
        if suite.ready:
            await services.wait_until_ready(f"the suite {suite.name}", suite.ready, up)
        return up

    async def _run(self, name: str, line: str, env: Mapping[str, str], seconds: float) -> process.Finished:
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
