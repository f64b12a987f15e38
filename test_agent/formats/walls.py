"""Finding out whether a scrape that failed had met a bot wall."""

import json
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from test_agent.core.exact_json import JsonError
from test_agent.matchers.bot_wall import ADVICE, is_wall, says_wall
from test_agent.matchers.json_result import find_result

if TYPE_CHECKING:
    from test_agent.formats.bench import Bench

_MOST_PAGES, _SECONDS = 2, 20.0


async def wall_met(bench: "Bench", script: str | None) -> list[str]:
    """Lines for the failure. A replay does not say what it saw, so the first pages of its script are opened again."""
    if any(says_wall(text) or (text.lstrip().startswith("<") and is_wall(text, {})) for text in bench.tool_results()):
        return ["The agent was shown a CAPTCHA or a bot wall.", ADVICE]
    for url in list(dict.fromkeys(re.findall(r"""\bgoto\(\s*["'`](https?://[^"'`\s$]+)""", script or "")))[
        :_MOST_PAGES
    ]:
        visit = f"const page = new Page(); try {{ await page.goto({json.dumps(url)}) }} catch {{}}"
        finished = await bench.run_script(
            f'{visit}\nreturn [page.evaluate("document.documentElement.outerHTML")]', _SECONDS
        )
        with suppress(JsonError, LookupError, TypeError):
            if is_wall(str(find_result(finished.stdout).value[0])[:500_000], {}):
                return [f"{url} is a CAPTCHA or a bot wall.", ADVICE]
    return []
