"""What an attempt works with: the agent, its model and its web, and a record of what it did."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from test_agent.agents import lightpanda
from test_agent.agents.agent import Agent, Asked
from test_agent.agents.binary import Binary
from test_agent.agents.preset import Job, Web
from test_agent.checks.ceiling import Usage
from test_agent.checks.result import Result, find_result
from test_agent.core.exact_json import JsonError, map_strings
from test_agent.core.process import Finished
from test_agent.core.redaction import Secrets
from test_agent.core.results import Check, Talk
from test_agent.core.settings import Model, Settings
from test_agent.core.spending import Spent
from test_agent.kinds.ending import judge, printed
from test_agent.sites.misses import Visitor

if TYPE_CHECKING:
    from test_agent.gateway.line import Line
    from test_agent.gateway.prices import Prices

ANSWER_SECONDS = 300.0
SAVE_SECONDS = 900.0
REPLAY_SECONDS = 300.0
JUDGE_SECONDS = 300.0


class Cast(NamedTuple):
    """The programs of a run. One that no selected case needs is not looked for."""

    agent: Agent | None
    lightpanda: Binary | None


class Link(NamedTuple):
    """How an attempt's agent reaches its model."""

    model: Model  # as the agent is to know it
    route: str
    line: "Line | None"
    scratch: Path
    prices: "Prices | None" = None  # of a live model


class Replayed(NamedTuple):
    check: Check
    result: Result | None


class Bench:
    """One for each attempt. `timeout`, where given, replaces the default limit of each step."""

    def __init__(
        self,
        settings: Settings,
        cast: Cast,
        link: Link | None,
        web: Web,
        secrets: Secrets,
        visitor: Visitor,
        timeout: float | None,
    ) -> None:
        self.secrets = secrets
        self.visitor = visitor
        self.judge_timeout = timeout or JUDGE_SECONDS
        self.files: dict[str, str] = {}  # for the attempt's folder
        self.tokens: int | None = 0
        self.talk: Talk | None = None
        self._own: Usage | None = None
        self._uncounted = False
        self._settings, self._cast, self._link, self._web, self._timeout = settings, cast, link, web, timeout

    async def replay(self, script: Path | str) -> Replayed:
        """Replay a suite's script, or the text of a saved one, with no key, and read its result."""
        assert self._cast.lightpanda, "a kind that replays says so"
        timeout = self._timeout or REPLAY_SECONDS
        finished = await lightpanda.replay(
            self._cast.lightpanda, self._settings, script, self._web, self.visitor, timeout
        )
        self._keep("replay", finished)
        who = "saved a script that " if isinstance(script, str) else ""
        if finished.trouble:
            return Replayed(Check.failed("replay", who + finished.trouble, *printed(finished)), None)
        if not finished.stdout.strip():
            hint = "The script printed nothing. It must end with `return RESULT`."
            return Replayed(Check.failed("replay", f"{who}gave no output", hint, *printed(finished)), None)
        try:
            return Replayed(Check.passed("replay"), find_result(finished.stdout))
        except JsonError as error:
            hint = f"{error}. A string is printed without quotes: return it inside an object or array."
            return Replayed(Check.failed("replay", f"{who}gave no JSON result", *printed(finished), hint), None)

    async def ask(self, task: str, *, save: bool = False) -> tuple[list[Check], Asked | None]:
        """Give the agent a task. The checks are in order of precedence; the outcome is None if it didn't finish."""
        agent, link = self._cast.agent, self._link
        assert agent and link, "only a kind of the live layer has an agent to ask"
        timeout = self._timeout or (SAVE_SECONDS if save else ANSWER_SECONDS)
        job = Job(task, save, link.model, link.route, self._web, link.scratch, agent.binary, self._settings)
        self.tokens = None
        asked = await agent.ask(job, self.visitor, timeout, link.line.dead if link.line else None)
        self._keep("agent", asked.finished)
        if link.line:
            await link.line.hang_up()
            self._keep_transcript(link.line)
        self.tokens, checks, finished = judge(asked, link.line, self._settings.case_tokens)
        self._own = asked.output.usage
        # Nothing tells what an agent used that went round the gateway, unless the provider turned it away.
        unseen = not link.line or (finished and not link.line.exchanges)
        self._uncounted = unseen and self.tokens is None and not asked.output.provider_error
        return checks, asked if finished else None

    def spent(self) -> Spent:
        """So far, on a live model."""
        if self._link is None or (prices := self._link.prices) is None:
            return Spent()
        metered = prices.of_calls(self._link.line.exchanges if self._link.line else ())
        if self._own and self._own.tokens and (self._own.tokens > metered.tokens or metered.uncounted):
            own = prices.of_total(self._own.tokens, self._own.parts)
            return own._replace(usd=max(own.usd, metered.usd))
        return metered._replace(uncounted=True, unpriced=True) if self._uncounted else metered

    def _keep_transcript(self, line: "Line") -> None:
        from test_agent.gateway.transcript import talk_of, transcript

        if line.exchanges:
            # Redacted first: once it is JSON, a secret within a tool's JSON would be escaped twice.
            calls = map_strings(transcript(line.exchanges), self.secrets.redact)
            self.files["transcript.json"] = json.dumps(calls, indent=2, ensure_ascii=False) + "\n"
            self.talk = talk_of(calls)

    def _keep(self, step: str, finished: Finished) -> None:
        for stream, text in (("stdout", finished.stdout), ("stderr", finished.stderr)):
            if text:
                self.files[f"{step}-{stream}.txt"] = text
