"""What a tool is, and what it gives."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from test_agent.core.keys import Key
from test_agent.core.output import Output

if TYPE_CHECKING:
    from test_agent.tools.session import ToolSession

Args = Mapping[str, Any]


class ToolFailed(Exception):
    """The tool gave no output. `quoted` is what a page or a program said about it."""

    def __init__(self, what: str, quoted: str = "") -> None:
        super().__init__(what)
        self.quoted = quoted


class Tool(NamedTuple):
    name: str
    description: str
    arguments: Key
    run: Callable[["ToolSession", Args], Awaitable[Output]]
    # The seconds that its arguments ask for, in place of the step's limit.
    patience: Callable[[Args, float], float] = lambda args, usual: args.get("timeout") or usual
    has_code: bool = False

    @property
    def uses_browser(self) -> bool:
        return self.name.startswith("browser_")
