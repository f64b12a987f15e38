"""Starting a set-up, and tearing it down again whatever happens."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from test_agent.app import services
from test_agent.app.app import App, SetUpContext
from test_agent.app.credentials import files_to_inject, injected, injected_variables
from test_agent.app.database_copy import copy_of
from test_agent.app.ready_check import READY_SECONDS
from test_agent.app.restart import on_an_empty_database
from test_agent.app.services import RunningService, ServiceGroup
from test_agent.app.set_up import Restart, Scope, SetUp, SetUpCommand
from test_agent.core import process
from test_agent.core.errors import SetupError
from test_agent.core.file_names import slug
from test_agent.core.hosts import host_of
from test_agent.core.interpolation import app_placeholders
from test_agent.core.process import ProcessResult
from test_agent.core.settings import Service
from test_agent.core.shield import shielded
from test_agent.core.text import one_line
from test_agent.web.server import is_taken

TEARDOWN_SECONDS = 120.0


@asynccontextmanager
async def start(
    set_up: SetUp, context: SetUpContext, outer: App | None = None, *, again: bool = False
) -> AsyncIterator[App]:
    """`outer` is what wider scopes have started. `again` is for a further round. Raises `SetupError`."""
    environment = {**set_up.environment, **injected_variables(set_up)}
    stack = AsyncExitStack()
    try:
        await stack.enter_async_context(injected(files_to_inject(set_up, context.settings.root), context.note))
        starter = _Starter(set_up, context, outer.groups if outer else (), environment, stack)
        if not context.no_setup or set_up.scope is Scope.ATTEMPT:
            await starter.start(again=again)
        yield starter.app
    finally:
        await shielded(stack.aclose())


class _Starter:
    def __init__(
        self,
        set_up: SetUp,
        context: SetUpContext,
        outer: tuple[ServiceGroup, ...],
        environment: Mapping[str, str],
        stack: AsyncExitStack,
    ) -> None:
        self._set_up, self._context, self._environment = set_up, context, environment
        self._root = context.settings.root
        # Every teardown command runs before the children are stopped, so that it finds what it is to stop.
        self._children, self._teardowns = AsyncExitStack(), AsyncExitStack()
        self._undoing = AsyncExitStack()  # of a reset, once nothing of this set-up runs
        stack.push_async_exit(self._undoing)
        stack.push_async_exit(self._children)
        stack.push_async_exit(self._teardowns)
        self._group = ServiceGroup(self._root, self._keep_log, self._children)
        self._groups = (*outer, self._group)

    @property
    def app(self) -> App:
        """As it is now: a restart gives it another database."""
        set_up = self._set_up
        database, names = self._context.settings.app.db, {}
        if set_up.names_the_app:
            database = self._groups[0].database or database
            names = app_placeholders(set_up.base_url or "", database)
        return App(
            context=self._context,
            groups=self._groups,
            base_url=set_up.base_url,
            database=database,
            environment={**self._environment, **names},
            placeholders=names,
            keyring=set_up.keyring,
        )

    async def start(self, *, again: bool) -> None:
        set_up = self._set_up
        if set_up.scope is not Scope.ATTEMPT:
            await self._require_free_ports(again=again)
        if set_up.restores:
            copy = await self._undoing.enter_async_context(copy_of(set_up.restores))
            self._undoing.push_async_callback(copy.restore)
        self._teardowns.push_async_callback(self._tear_down, "teardown", set_up.teardown, self.app.environment)
        for step in set_up.steps:
            if isinstance(step, Service):
                await self._start_service(step)
            elif isinstance(step, Restart):
                await self._undoing.enter_async_context(on_an_empty_database(self._groups[0], step.port, self._context))
            elif (result := await self._run(step)).trouble:
                raise SetupError(f"{step.title} {result.trouble}", quoted=result.stdout)
        await self._wait_until_ready()
        self._watch_shared_ports()

    async def _require_free_ports(self, *, again: bool) -> None:
        """The set-up's own check counts as that of its last command."""
        started = [service for service in self._set_up.services if service.command]
        started += [service._replace(ready=self._set_up.ready) for service in started[-1:]]
        if again:
            checks = [service.ready for service in started if service.ready]
            await services.end_daemons(checks, self._groups[0].running)
        try:
            services.require_free_ports(started)
        except SetupError as error:
            raise SetupError(f"{error}, or pass --no-setup") from None

    async def _start_service(self, service: Service) -> None:
        set_up = self._set_up
        is_last = service is set_up.steps[-1]
        service = service._replace(env={**self.app.environment, **service.env})
        self._teardowns.push_async_callback(self._tear_down, f"{service.name}-teardown", service.teardown, service.env)
        if set_up.scope is Scope.ATTEMPT:  # only now, since a reset may have freed the port
            services.require_free_ports([service])
        # The set-up's check covers its last command, unless an earlier one has met it already.
        is_covered = is_last and set_up.ready and not services.answers(set_up.ready)
        await self._group.start(service)
        if service.detaches and not service.ready and not is_covered:
            await self._settle(self._group.running[-1])

    async def _wait_until_ready(self) -> None:
        set_up, running = self._set_up, self._group.running
        if set_up.ready:
            await services.wait_until_ready(f"the suite {set_up.title}", set_up.ready, running)
            if running and set_up.ready.port and services.is_a_daemons(set_up.ready.port, running):
                await self._settle(running[-1])  # the script that started the daemon may still be seeding it
        if set_up.names_the_app and set_up.base_url:
            host = host_of(set_up.base_url)
            if host.is_local and not is_taken(host.port or 80, if_silent=True):
                raise SetupError(f"nothing answers at {set_up.base_url}; start the app, or set BASE_URL")

    def _watch_shared_ports(self) -> None:
        """Any command that detaches may stand behind a port that belongs to no one command."""
        checks = [self._set_up.ready, *(service.ready for service in self._set_up.services if not service.command)]
        running = self._group.running
        running += [
            each._replace(service=each.service._replace(ready=ready)) for ready in checks if ready for each in running
        ]

    async def _settle(self, running: RunningService) -> None:
        seconds = self._set_up.ready.timeout if self._set_up.ready else READY_SECONDS
        if not await services.wait_until_settled(running, seconds):
            self._context.warn(
                f"{running.service.name} of {self._set_up.title} had neither ended nor opened a port after "
                f"{seconds:g} s, and was left running; give it a ready_check, or move it to configure"
            )

    async def _run(self, command: SetUpCommand) -> ProcessResult:
        result = await process.run(
            command.args,
            cwd=self._root,
            env={**self.app.environment, **command.env},
            timeout=command.timeout,
            log=True,
            leftovers=self._children if command.detaches else None,
        )
        if command.log:
            self._keep_log(command.log, result.stdout)
        return result

    async def _tear_down(self, name: str, lines: Sequence[str], env: Mapping[str, str]) -> None:
        for number, line in enumerate(lines, 1):
            title = f"`{one_line(line)}`, of the teardown of {self._set_up.title},"
            command = SetUpCommand(
                title, process.shell(line), TEARDOWN_SECONDS, env, log=f"{name}-{number}", detaches=True
            )
            try:
                trouble = (await self._run(command)).trouble
            except SetupError as error:  # such as a full disk, which must not keep the next command from running
                trouble = f"could not run: {error}"
            if trouble:
                self._context.warn(f"{title} {trouble}")

    def _keep_log(self, name: str, text: str) -> None:
        title = self._set_up.title
        self._context.keep_log(f"{title}/{slug(name)}" if title else name, text)
