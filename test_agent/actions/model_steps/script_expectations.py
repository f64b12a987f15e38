"""What a turn script lets pass. Unlike a model, it goes on whatever a call gives, so it must say what it expects."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from test_agent.actions.model_steps.calls import CallResult, has_a_bad_code
from test_agent.assertions.responses import asserts_the_status
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.isolation import Unfinished, has_match
from test_agent.gateway.turns import Turn
from test_agent.tools.dialogs import HANDLE_DIALOG
from test_agent.tools.recheck import CHECK_RESULT
from test_agent.tools.session import ToolSession

_REGEX_SECONDS = 10.0


class ScriptExpectations(NamedTuple):
    turns: Sequence[Turn]
    assertions: Sequence[AssertionSpec]  # the scenario's

    @property
    def answers_dialogs(self) -> bool:
        """One that never does counts on the page as it is once they are accepted."""
        return any(call.tool == HANDLE_DIALOG for turn in self.turns for call in turn.calls)

    async def fault_in(
        self, result: CallResult, later: Sequence[CallResult], next_turn: int | None, session: ToolSession
    ) -> str | None:
        """What went wrong unexpectedly. `next_turn` is the one that saw this result as the newest, if any did."""
        numbered = [turn for turn in self.turns if turn.when is None]
        reads = numbered[next_turn].expect if next_turn is not None and next_turn < len(numbered) else None
        tool_call = result.tool_call
        if not result.worked:
            # A failed `expect` is the script's own word on what is wrong.
            if reads and not (tool_call and tool_call.failed) and await _is_about_the_failure(reads, result):
                return None
            first = result.text.partition("\n")[0]
            return first.partition(": ")[2] or first
        if not tool_call or not has_a_bad_code(tool_call.output) or tool_call.tool == CHECK_RESULT:
            return None
        rechecks = takewhile(lambda each: each.tool == CHECK_RESULT, filter(None, (each.tool_call for each in later)))
        if any(each.expects_its_code for each in (tool_call, *rechecks)):
            return None
        if reads and await _is_about_the_code(reads, result.text, str(tool_call.output.code)):
            return None
        statuses = (each.expected for each in self.assertions if each.type == "status_code")
        if tool_call.refused and any(asserts_the_status(line, tool_call.refused, session) for line in statuses):
            return None
        what = (
            tool_call.output.trouble
            or f"{tool_call.refused.url if tool_call.refused else 'the page'} answered {tool_call.output.code}"
        )
        return f"{what}, which the turn script does not expect"


async def _is_about_the_code(pattern: str, said: str, code: str) -> bool:
    """It matches the result, and would not with another code."""
    other = re.sub(rf"(?<!\d){code}(?!\d)", "0" * len(code), said)
    return await _matches(pattern, said) and not await _matches(pattern, other)


async def _is_about_the_failure(pattern: str, result: CallResult) -> bool:
    """And not about the page, which is shown after an action whether that worked or not."""
    return await _matches(pattern, result.text.partition("\nPage ")[0])


async def _matches(pattern: str, text: str) -> bool:
    with suppress(Unfinished):
        return await has_match(pattern, text, timeout=_REGEX_SECONDS)
    return False
