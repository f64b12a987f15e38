"""Finding out whether a scrape that failed had met a bot wall."""

import json
import re
from contextlib import suppress
from dataclasses import replace

from test_agent.actions.script import SAVED_SCRIPT
from test_agent.attempt.context import AttemptContext
from test_agent.core import exact_json
from test_agent.core.results import Cause, CheckResult, first_failure
from test_agent.matchers.bot_wall import ADVICE, is_wall, says_wall
from test_agent.matchers.json_result import find_result

_MOST_PAGES, _SECONDS = 2, 20.0


async def with_any_bot_wall(context: AttemptContext, checks: list[CheckResult]) -> list[CheckResult]:
    """A wall takes the blame for the first failure off the agent."""
    failure = first_failure(checks)
    if not failure or failure.cause != Cause.AGENT or not (wall := await _wall_met(context)):
        return checks
    explained = replace(failure, evidence=(*failure.evidence, wall, ADVICE), cause=Cause.SITE)
    return [explained if check is failure else check for check in checks]


async def _wall_met(context: AttemptContext) -> str | None:
    """A replay does not say what it saw, so the first pages of its script are opened again."""
    for text in context.model_access.tool_results():
        if says_wall(text) or (text.lstrip().startswith("<") and is_wall(text, {})):
            return "The agent was shown a CAPTCHA or a bot wall."
    urls = re.findall(r"""\bgoto\(\s*["'`](https?://[^"'`\s$]+)""", str(context.files.get(SAVED_SCRIPT, "")))
    for url in list(dict.fromkeys(urls))[:_MOST_PAGES]:
        visit = f"const page = new Page(); try {{ await page.goto({json.dumps(url)}) }} catch {{}}"
        script = f'{visit}\nreturn [page.evaluate("document.documentElement.outerHTML")]'
        result = await context.run_script(script, _SECONDS)
        with suppress(exact_json.JsonError, LookupError, TypeError):
            if is_wall(str(find_result(result.stdout).value[0])[:500_000], {}):
                return f"{url} is a CAPTCHA or a bot wall."
    return None
