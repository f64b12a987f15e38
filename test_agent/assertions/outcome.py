"""What an action leaves for the assertions to judge."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from test_agent.assertions.spec import AssertionSpec
from test_agent.core.errors import SetupError
from test_agent.core.output import Output, Unread
from test_agent.core.results import Cause, CheckResult, Step
from test_agent.matchers.difference import brief

if TYPE_CHECKING:
    from test_agent.agents.agent import AgentResult
    from test_agent.attempt.context import AttemptContext
    from test_agent.tools.evidence import Evidence
    from test_agent.tools.probe.result import ProbeResult
    from test_agent.tools.session import ToolSession
    from test_agent.web.request_log import LoggedRequest

_JUDGE_SECONDS = 300.0


@dataclass(frozen=True, kw_only=True)
class Outcome:
    context: "AttemptContext"  # with the app, and the attempt's files
    output: Output | None = None  # None: the action broke off, and no assertion is judged
    checks: Sequence[CheckResult] = ()  # of the action itself
    steps: Sequence[Step] = ()

    subject: str = "the output"  # as messages call it. Empty where they follow the case's id.
    cause: Cause = Cause.SITE  # of a failed assertion
    doubts: tuple[str, ...] = ()  # why the output may be unfit to become a golden
    is_final: bool = True  # else more steps follow, and an assertion may send no request of its own
    is_a_page: bool = False  # the last step was an action on a page, so the page stands for the output
    session: "ToolSession | None" = None  # with the page and the requests
    probe: "ProbeResult | None" = None
    agent: "AgentResult | None" = None
    task: str = ""  # that the agent was given
    is_an_answer: bool = False  # the output is in the agent's words
    requests: "Sequence[LoggedRequest] | None" = None  # those that count, if not all in the log
    assertions: Sequence[AssertionSpec] = ()  # all of the case's, for one that builds on another

    unreached: Sequence[AssertionSpec] = ()  # those of the action's own that it broke off before
    held_after: Mapping[AssertionSpec, int] = field(default_factory=dict)  # the last step after which each held
    any_step: bool = False  # an assertion that held after some step passes
    explains_the_end: bool = False  # its checks say why a scripted model ran out of turns
    evidence: "Evidence | None" = None  # takes screenshots
    # Adds what the action knows to the first failure among the final checks.
    explain: Callable[[list[CheckResult]], Awaitable[list[CheckResult]]] | None = None

    @property
    def seen(self) -> Output:
        """The output, for an assertion."""
        assert self.output, "no assertion is judged without one"
        return self.output

    @property
    def seconds(self) -> float:
        """The time limit of the assertion under way."""
        return self.session.seconds if self.session else self.context.timeout or _JUDGE_SECONDS

    def require_session(self) -> "ToolSession":
        if self.session is None:
            raise SetupError("this case has no steps, so its page and its requests cannot be seen")
        return self.session

    def about(self, words: str) -> str:
        """The subject, followed by these words."""
        return f"{self.subject} {words}".lstrip()

    def failed(self, name: str, message: str, *evidence: str) -> CheckResult:
        return CheckResult.failed(name, message, *evidence, cause=self.cause)

    def unjudged(self, name: str, unread: Unread) -> CheckResult:
        return CheckResult.error(name, self.about(unread.why), cause=Cause.SITE)

    def result_lines(self) -> tuple[str, ...]:
        """The result, as the evidence of a failure."""
        if self.seen.data:
            return (f"Its result: {brief(self.seen.value, self.context.secrets)}",)
        return "Its result:", self.seen.shown
