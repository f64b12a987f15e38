"""What an assertion is given, and what it is."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from test_agent.core.keys import Reader
from test_agent.core.output import Output, Unread
from test_agent.core.results import Cause, CheckResult
from test_agent.core.values import anything
from test_agent.matchers.json_path import JsonPath
from test_agent.tools.session import ToolSession


class Claim(NamedTuple):
    """An assertion, with its values filled in."""

    type: str
    expected: str
    subject: str  # as a message calls what is looked at
    threshold: float
    volatile: tuple[JsonPath, ...]
    update: str  # the command that would accept a new golden
    request: str | None
    may_ask: bool = True  # it may send a request of its own
    ends_a_line: bool = False  # `expected` stood before a line break, which the end of the output meets too

    def failed(self, what: str, *evidence: str) -> CheckResult:
        """`what` follows "fails at STEP:"."""
        return CheckResult.failed(self.type, what, *evidence, cause=Cause.SITE)

    def unjudged(self, unread: Unread) -> CheckResult:
        return CheckResult.error(self.type, f"{self.subject} {unread.why}", cause=Cause.SITE)


class Assertion(NamedTuple):
    judge: Callable[[Claim, Output, ToolSession], Awaitable[CheckResult]]
    language: str = "text"  # of what is expected
    source: str | None = None  # the only one that it can look at
    kept_in: tuple[str, str] | None = None  # the folder and the ending of the file that it expects
    asks_a_model: bool = False
    reader: Reader = anything  # refuses an expectation that makes no sense
