"""What a tool is."""

import time
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, NamedTuple

from test_agent.core.keys import Key
from test_agent.core.output import Output
from test_agent.tools.dialogs import HANDLE_DIALOG
from test_agent.tools.errors import ToolFailed
from test_agent.tools.session import ToolSession

Args = Mapping[str, Any]
Run = Callable[[ToolSession, Args], Coroutine[Any, Any, Output]]
_LEEWAY = 0.5


class Tool(NamedTuple):
    name: str
    description: str
    arguments: Key
    run: Run
    # The seconds that its arguments ask for, in place of the step's limit.
    time_limit: Callable[[Args, float], float] = lambda args, usual: args.get("timeout") or usual
    has_code: bool = False
    runs_a_program: bool = False  # whose requests we do not see
    acts: bool = False  # on the page, which must then settle
    gives_content: bool = True  # else its output only says that it is done

    @property
    def uses_browser(self) -> bool:
        return self.name.startswith("browser_")

    async def call(self, session: ToolSession, args: Args) -> Output:
        """Raises `ToolFailed`."""
        if self.name != HANDLE_DIALOG:
            await session.accept_dialogs()
        seconds = min(self.time_limit(args, session.options.step_seconds), session.seconds_left)
        started = time.monotonic()
        if self.runs_a_program:
            session.context.request_log.gap = f"the requests of a {self.name} step are not logged"
        output: Output = await session.within(seconds, lambda: self._run(session, args))
        if time.monotonic() - started > seconds + _LEEWAY:
            raise ToolFailed(f"took longer than its limit of {session.seconds:g} s")
        return output._replace(of_the_browser=True) if self.uses_browser else output

    async def _run(self, session: ToolSession, args: Args) -> Output:
        if self.acts:
            tabs = await session.tabs()
            tabs.activity.begin()
            tabs.network.loaded = None
        if self.uses_browser and self.name != HANDLE_DIALOG and session.dialogs.stay_open:
            return await session.dialogs.until_one_opens(self.run(session, args), session.call_ends)
        return await self.run(session, args)


def action(name: str, description: str, arguments: Key, run: Run, *, has_code: bool = True) -> Tool:
    """A tool that acts on the page, and tells where the browser has got to."""
    return Tool(name, description, arguments, run, has_code=has_code, acts=True, gives_content=False)
