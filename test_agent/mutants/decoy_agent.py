"""The agent that stands in for the real one. It talks to a scripted model, so that it leaves a transcript too."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from test_agent.agents.agent import AgentResult
from test_agent.agents.preset import AgentOutput
from test_agent.agents.registry import preset_of
from test_agent.attempt.context import AttemptContext
from test_agent.core.exact_json import JsonError
from test_agent.core.process import ProcessResult
from test_agent.gateway.conversation import Call
from test_agent.gateway.tool_policy import ToolPolicy
from test_agent.gateway.turns import Turn
from test_agent.matchers.json_result import find_result
from test_agent.runner.case import Case, Scripted
from test_agent.web import outgoing
from test_agent.web.changes.handler import unchanged
from test_agent.web.site import Site

_PAGE_SECONDS = 60.0
_USAGE = {"input": 1, "output": 0}  # so that no ceiling does the case's work
_READ_A_PAGE = """
const page = new Page();
await page.goto(URL);
try { page.waitForState("networkidle"); } catch {} // a page that polls never is
return [page.evaluate("(document.body ?? document.documentElement).innerText ?? ''")];
"""


@dataclass(frozen=True)
class DecoyAgent:
    """Its answer is what its model says last, and then the text of each page that it has opened."""

    tools: Sequence[str]

    async def __call__(self, task: str, context: AttemptContext) -> AgentResult:
        model = context.model_access.endpoint.model
        messages: list[Any] = [{"role": "user", "content": task}]
        offered = [{"type": "function", "function": {"name": name}} for name in self.tools]
        pages: list[str] = []
        async with outgoing.session() as client:
            while True:
                body = {"model": model.name, "messages": messages, "tools": offered}
                async with client.post(f"{model.base_url}/chat/completions", json=body) as response:
                    if not response.ok:
                        return AgentResult(ProcessResult(1, "", await response.text()), AgentOutput("", None), None)
                    messages.append(reply := (await response.json())["choices"][0]["message"])
                if not reply.get("tool_calls"):
                    break
                for call in reply["tool_calls"]:
                    if url := json.loads(call["function"]["arguments"]).get("url"):
                        pages.append(await _text_at(url, context))
                    messages.append({"role": "tool", "tool_call_id": call["id"], "content": pages[-1]})
        answer = "\n".join([reply["content"] or "", *pages]).strip()
        return AgentResult(ProcessResult(0, answer, ""), AgentOutput(answer, None), None)


async def _text_at(url: str, context: AttemptContext) -> str:
    """In Lightpanda, since a script may write the page."""
    result = await context.run_script(_READ_A_PAGE.replace("URL", json.dumps(url)), context.timeout or _PAGE_SECONDS)
    with suppress(JsonError):
        return str(find_result(result.stdout).value[0])
    return ""


def with_a_decoy(case: Case, words: str, site: Site, opens: Sequence[str] = ()) -> Case:
    """It calls the tools by the real agent's names, which the case may require, and keeps to the case's rules."""
    forbidden = ToolPolicy.among(case.options).forbid_tools
    first, *others = preset_of(case.target.agent).page_tools
    opener, readers = "open_page" if first in forbidden else first, [name for name in others if name not in forbidden]
    calls = tuple(call for url in opens for call in (Call(opener, {"url": url}), *(Call(name, {}) for name in readers)))
    turns = [Turn("its first turn", calls=calls, usage=_USAGE)] if calls else []
    script = Scripted("the decoy's turns", case.source, [*turns, Turn("its last turn", words, usage=_USAGE)], ())
    return replace(case, decoy=DecoyAgent([opener, *readers]), mock_model=script, site=site, web_change=unchanged)
