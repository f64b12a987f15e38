"""What an attempt works with: the agent, its model and its web, and a record of what it did."""

import asyncio
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from test_agent.agents import lightpanda
from test_agent.agents.agent import Agent, AgentResult
from test_agent.agents.binary import Binary
from test_agent.agents.preset import AgentJob
from test_agent.core.exact_json import JsonError, map_numbers, map_strings
from test_agent.core.process import ProcessResult
from test_agent.core.redaction import Secrets
from test_agent.core.results import Cause, CheckResult, Step, TranscriptSummary
from test_agent.core.settings import Model
from test_agent.core.spending import Spent, total
from test_agent.formats.ending import explained, judge, patience, printed
from test_agent.formats.kind import SetUpContext
from test_agent.gateway.ceiling import Usage
from test_agent.matchers.json_result import JsonResult, find_result
from test_agent.web.chromium import Chromium
from test_agent.web.request_log import RequestLog
from test_agent.web.route import WebRoute

if TYPE_CHECKING:
    from test_agent.gateway.prices import Prices
    from test_agent.gateway.session import GatewaySession

ANSWER_SECONDS = 300.0
SAVE_SECONDS = 900.0
REPLAY_SECONDS = 300.0
JUDGE_SECONDS = 300.0


class Binaries(NamedTuple):
    """The programs of a run. One that no selected case needs is not looked for."""

    agent: Agent | None
    lightpanda: Binary | None
    chromium: Chromium


class ModelEndpoint(NamedTuple):
    """How an attempt's agent reaches its model."""

    model: Model  # as the agent is to know it
    route: str
    line: "GatewaySession | None"
    scratch: Path
    prices: "Prices | None" = None  # of a live model
    vision_model: "ModelEndpoint | None" = None  # to another model, for screenshots


class Replayed(NamedTuple):
    check: CheckResult
    result: JsonResult | None


class Bench:
    """One for each attempt. `timeout`, where given, replaces the default limit of each step."""

    def __init__(
        self,
        grounds: SetUpContext,
        cast: Binaries,
        link: ModelEndpoint | None,
        web: WebRoute,
        secrets: Secrets,
        request_log: RequestLog,
        timeout: float | None,
    ) -> None:
        self.secrets = secrets
        self.request_log = request_log
        self.judge_timeout = timeout or JUDGE_SECONDS
        self.grounds, self.settings = grounds, grounds.settings
        self.web, self.timeout, self.chromium = web, timeout, cast.chromium
        self.stop = link.line.dead if link and link.line else asyncio.Event()  # the model is not to be asked again
        self.updating = False  # goldens are about to be reviewed, so that a mismatch ends nothing
        self.retry = 0  # how many failed attempts this one is to make up for
        self.folder, self.place = "", Path()  # its own: within the run's, and on the disk
        self.files: dict[str, str | bytes] = {}  # for that folder. Text is redacted there, and bytes cannot be.
        self.steps: list[Step] = []
        self.done: Any = None  # what the attempt leaves for its kind's `keep`
        self.tokens: int | None = 0
        self.talk: TranscriptSummary | None = None
        self._own: Usage | None = None
        self._uncounted = False
        self._patience = patience(None, timeout)
        self._cast, self._link = cast, link

    async def run_script(self, script: Path | str, timeout: float) -> ProcessResult:
        assert self._cast.lightpanda, "a kind that replays says so"
        return await lightpanda.replay(
            self._cast.lightpanda, self.settings, script, self.web, self.request_log, timeout
        )

    async def replay(self, script: Path | str) -> Replayed:
        """Replay a suite's script, or the text of a saved one, with no key, and read its result."""
        finished = await self.run_script(script, self.timeout or REPLAY_SECONDS)
        self._keep("replay", finished)
        who = "saved a script that " if isinstance(script, str) else ""
        if finished.trouble:
            return Replayed(CheckResult.failed("replay", who + finished.trouble, *printed(finished)), None)
        if not finished.stdout.strip():
            hint = "The script printed nothing. It must end with `return RESULT`."
            return Replayed(CheckResult.failed("replay", f"{who}gave no output", hint, *printed(finished)), None)
        try:
            return Replayed(CheckResult.passed("replay"), find_result(finished.stdout))
        except JsonError as error:
            hint = f"{error}. A string is printed without quotes: return it inside an object or array."
            return Replayed(CheckResult.failed("replay", f"{who}gave no JSON result", *printed(finished), hint), None)

    async def ask(self, task: str, *, save: bool = False) -> tuple[list[CheckResult], AgentResult | None]:
        """Give the agent a task. The checks are in order of precedence; the outcome is None if it didn't finish."""
        asked = await self.run_agent(task, self.timeout or (SAVE_SECONDS if save else ANSWER_SECONDS), save=save)
        checks, finished = await self.conclude(asked)
        return checks, asked if finished else None

    async def run_agent(
        self, task: str, timeout: float, *, save: bool = False, opener: Path | None = None
    ) -> AgentResult:
        """It ends early once `stop` is set. `conclude` must follow."""
        agent, link = self._cast.agent, self._link
        assert agent and link, "a case that starts the agent says so"
        job = AgentJob(task, save, link.model, link.route, self.web, link.scratch, agent.binary, self.settings, opener)
        self.tokens = None
        asked = await agent.ask(job, self.request_log, timeout, self.stop)
        self._keep("agent", asked.finished)
        self._own = asked.output.usage
        return asked

    @property
    def model(self) -> Model:
        """For our own calls. `conclude` must follow them."""
        assert self._link and self._link.line, "a case that asks a model says so"
        return self._link.model

    @property
    def vision_model(self) -> Model:
        return self._link.vision_model.model if self._link and self._link.vision_model else self.model

    def without_model(self) -> "Bench":
        """A fresh one, on the same web."""
        return Bench(self.grounds, self._cast, None, self.web, self.secrets, self.request_log, None)

    @property
    def has_model(self) -> bool:
        return self._link is not None

    @property
    def left_the_script(self) -> bool:
        """Whether a scripted or recorded model was asked what it has no answer to."""
        line = self._link.line if self._link else None
        return bool(line and line.verdict and line.verdict.name == "model")

    async def with_ending(self, checks: list[CheckResult], asked: AgentResult | None) -> list[CheckResult]:
        """Conclude, for a kind with checks of its own. A ceiling or an outage comes first, since it explains those."""
        ending, finished = await self.conclude(asked)
        if not finished or any(check.cause == Cause.CEILING for check in ending):
            return [*ending, *checks]
        return [*checks, *ending] if all(check.verdict.passed for check in checks) else checks

    async def conclude(self, asked: AgentResult | None) -> tuple[list[CheckResult], bool]:
        """Hang up on the model. The checks are in order of precedence, and the flag says that nothing broke off."""
        line = self._link.line if self._link else None
        self._patience = patience(None if self.stop.is_set() else asked, self.timeout)
        if vision_model := self._link.vision_model.line if self._link and self._link.vision_model else None:
            await vision_model.close()
        if line:
            await line.close()
            self._keep_transcript(line)
        if not asked and line and not line.exchanges and not line.verdict:
            self.tokens = 0
            return line.final_checks(), True
        self.tokens, checks, finished = judge(asked, line, self.settings.case_tokens, vision_model)
        # Nothing tells what an agent used that went round the gateway, unless the provider turned it away.
        unseen = not line or (finished and not line.exchanges)
        self._uncounted = unseen and self.tokens is None and not (asked and asked.output.provider_error)
        return checks, finished

    @property
    def _links(self) -> list[ModelEndpoint]:
        return [link for link in (self._link, self._link and self._link.vision_model) if link]

    def explained(self, checks: list[CheckResult]) -> list[CheckResult]:
        """An attempt's final checks, with what the gateway has to add."""
        for link in self._links:
            if link.line:
                checks = explained(checks, link.line, self._patience, is_live=link.prices is not None)
        return checks

    @property
    def retry_after(self) -> float:
        """The seconds that a provider asked for with its last error, up to the time limit."""
        live = (link.line for link in self._links if link.prices)
        last = (line.exchanges[-1] for line in live if line and line.exchanges)
        return min(max((each.retry_after or 0.0 for each in last), default=0.0), self.timeout or ANSWER_SECONDS)

    def tool_results(self) -> list[str]:
        """What the agent's tools gave it, as far as the gateway saw."""
        talks = [each.conversation for each in (self._link.line.exchanges if self._link and self._link.line else ())]
        return list({m.text: None for talk in talks if talk for m in talk.messages if m.role == "tool"})

    def spent(self) -> Spent:
        """So far, on a live model."""
        if self._link is None or (prices := self._link.prices) is None:
            return Spent()
        metered = prices.of_calls(self._link.line.exchanges if self._link.line else ())
        if (vision_model := self._link.vision_model) and vision_model.prices and vision_model.line:
            metered = total([metered, vision_model.prices.of_calls(vision_model.line.exchanges)])
        if self._own and self._own.tokens and (self._own.tokens > metered.tokens or metered.uncounted):
            own = prices.of_total(self._own.tokens, self._own.parts)
            return own._replace(usd=max(own.usd, metered.usd))
        return metered._replace(uncounted=True, unpriced=True) if self._uncounted else metered

    def _keep_transcript(self, line: "GatewaySession") -> None:
        from test_agent.gateway.transcript import summary_of, transcript

        if line.exchanges:
            # Redacted first: once it is JSON, a secret within a tool's JSON would be escaped twice.
            calls = map_strings(transcript(line.exchanges), self.secrets.redact)
            calls = map_numbers(calls, self.secrets.redact, ("args",))
            self.files["transcript.json"] = json.dumps(calls, indent=2, ensure_ascii=False) + "\n"
            self.talk = summary_of(calls)

    def _keep(self, step: str, finished: ProcessResult) -> None:
        for stream, text in (("stdout", finished.stdout), ("stderr", finished.stderr)):
            if text:
                self.files[f"{step}-{stream}.txt"] = text
