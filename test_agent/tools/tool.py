"""What a tool is."""

import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from test_agent.core.keys import Key
from test_agent.core.output import Output
from test_agent.tools.errors import ToolFailed
from test_agent.tools.session import ToolSession

Args = Mapping[str, Any]
_LEEWAY = 0.5


class Tool(NamedTuple):
    name: str
    description: str
    arguments: Key
    run: Callable[[ToolSession, Args], Awaitable[Output]]
    # The seconds that its arguments ask for, in place of the step's limit.
    time_limit: Callable[[Args, float], float] = lambda args, usual: args.get("timeout") or usual
    has_code: bool = False
    runs_a_program: bool = False  # whose requests we do not see

    @property
    def uses_browser(self) -> bool:
        return self.name.startswith("browser_")

    async def call(self, session: ToolSession, args: Args) -> Output:
        """Raises `ToolFailed`."""
        seconds = min(self.time_limit(args, session.options.step_seconds), session.seconds_left)
        started = time.monotonic()
        if self.runs_a_program:
            session.context.request_log.gap = f"the requests of a {self.name} step are not logged"
        output: Output = await session.within(seconds, lambda: self.run(session, args))
        if time.monotonic() - started > seconds + _LEEWAY:
            raise ToolFailed(f"took longer than its limit of {session.seconds:g} s")
        return output
