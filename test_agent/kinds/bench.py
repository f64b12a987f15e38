"""What an attempt works with: the agent, and a record of what it did."""

from pathlib import Path
from typing import NamedTuple

from test_agent.agents.lightpanda import Asked, Lightpanda
from test_agent.checks.ceiling import within_ceiling
from test_agent.checks.result import Result, find_result
from test_agent.core.exact_json import JsonError
from test_agent.core.process import Finished
from test_agent.core.redaction import Secrets
from test_agent.core.results import Check
from test_agent.core.text import quoted
from test_agent.sites.misses import Visitor

ANSWER_SECONDS = 300.0
SAVE_SECONDS = 900.0
REPLAY_SECONDS = 300.0
JUDGE_SECONDS = 300.0

_RETRY_SECONDS = 80
_OUTAGE_HINT = f"The agent retries a failing provider in silence. Allow {_RETRY_SECONDS} s to rule out an outage."


class Replayed(NamedTuple):
    check: Check
    result: Result | None


class Bench:
    """One for each attempt. `timeout`, where given, replaces the default limit of each step."""

    def __init__(self, agent: Lightpanda, secrets: Secrets, visitor: Visitor, timeout: float | None) -> None:
        self.secrets = secrets
        self.visitor = visitor
        self.judge_timeout = timeout or JUDGE_SECONDS
        self.files: dict[str, str] = {}  # for the attempt's folder
        self.tokens: int | None = 0
        self._agent = agent
        self._timeout = timeout

    async def replay(self, script: Path | str, *, live: bool = False) -> Replayed:
        """Replay a script with no key, and read its result."""
        finished = await self._agent.replay(script, self.visitor, self._timeout or REPLAY_SECONDS, live=live)
        self._keep("replay", finished)
        who = "saved a script that " if live else ""
        if finished.trouble:
            return Replayed(Check.failed("replay", who + finished.trouble, *_output(finished)), None)
        if not finished.stdout.strip():
            hint = "The script printed nothing. It must end with `return RESULT`."
            return Replayed(Check.failed("replay", f"{who}gave no output", hint, *_output(finished)), None)
        try:
            return Replayed(Check.passed("replay"), find_result(finished.stdout))
        except JsonError as error:
            hint = f"{error}. A string is printed without quotes: return it inside an object or array."
            return Replayed(Check.failed("replay", f"{who}gave no JSON result", *_output(finished), hint), None)

    async def ask(self, task: str, *, save: bool = False) -> tuple[list[Check], Asked | None]:
        """Give the agent a task. The checks are in order of precedence; the outcome is None if it didn't finish."""
        timeout = self._timeout or (SAVE_SECONDS if save else ANSWER_SECONDS)
        self.tokens = None
        asked = await self._agent.ask(task, self.visitor, timeout, save=save)
        self._keep("agent", asked.finished)
        self.tokens = (asked.usage and asked.usage.tokens) or None
        ceiling = within_ceiling(asked.usage, self._agent.settings.case_tokens)
        if asked.provider_error:
            ran = Check.error("agent", "could not be judged: the provider failed", quoted(asked.provider_error))
        elif asked.finished.trouble:
            hint = _OUTAGE_HINT if asked.finished.timed_out_after and timeout < _RETRY_SECONDS else ""
            ran = Check.failed("agent", asked.finished.trouble, *_output(asked.finished), hint)
        else:
            return [Check.passed("agent"), ceiling], asked
        # A failed agent reports zeros. That says nothing new, whereas a blown ceiling outranks the failure.
        return [ceiling, ran] if self.tokens else [ran], None

    def _keep(self, step: str, finished: Finished) -> None:
        for stream, text in (("stdout", finished.stdout), ("stderr", finished.stderr)):
            if text:
                self.files[f"{step}-{stream}.txt"] = text


def _output(finished: Finished) -> tuple[str, str]:
    return quoted(finished.stdout), quoted(finished.stderr)
