"""Running a script in Lightpanda, with no key."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from test_agent.actions.action import EVERY_OUTCOME, Needs
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import Source
from test_agent.core import exact_json
from test_agent.core.files import read_text
from test_agent.core.output import Output
from test_agent.core.results import CheckResult
from test_agent.core.text import quoted
from test_agent.matchers.json_result import find_result

if TYPE_CHECKING:
    from test_agent.attempt.context import AttemptContext

SAVED_SCRIPT = "saved.js"  # among an attempt's files
_SECONDS = 300.0


@dataclass(frozen=True)
class RunScript:
    script: Path

    needs = Needs(lightpanda=True)
    assertions = ()
    sources = EVERY_OUTCOME | {Source.REQUESTS, Source.GROUNDS}

    @property
    def definition(self) -> object:
        return read_text(self.script)

    @asynccontextmanager
    async def perform(self, context: "AttemptContext") -> AsyncIterator[Outcome]:
        check, output = await replay(self.script, context)
        yield Outcome(context=context, checks=[check], output=output, doubts=context.request_log.doubts)


async def replay(script: Path | str, context: "AttemptContext") -> tuple[CheckResult, Output | None]:
    """A suite's script, or the text of one that the agent has saved. The output is None if it gave no result."""
    result = await context.run_script(script, context.timeout or _SECONDS)
    context.keep_streams("replay-", result.stdout, result.stderr)
    who = "saved a script that " if isinstance(script, str) else ""
    printed = (quoted(result.stdout), quoted(result.stderr))
    if result.trouble:
        return CheckResult.failed("replay", who + result.trouble, *printed), None
    if not result.stdout.strip():
        hint = "The script printed nothing. It must end with `return RESULT`."
        return CheckResult.failed("replay", f"{who}gave no output", hint, *printed), None
    try:
        data = find_result(result.stdout)
    except exact_json.JsonError as error:
        hint = f"{error}. A string is printed without quotes: return it inside an object or array."
        return CheckResult.failed("replay", f"{who}gave no JSON result", *printed, hint), None
    return CheckResult.passed("replay"), Output(data.text, data=data)
