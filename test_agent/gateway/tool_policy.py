"""Holding an agent's calls to a case's rules on tools and turns."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

from test_agent.core import values
from test_agent.core.errors import nearest
from test_agent.core.keys import Key
from test_agent.core.results import CheckResult
from test_agent.core.text import count
from test_agent.gateway.conversation import Call, OfferedTool

NO_TOOLS = "the agent offers its model no tools, and no preset under [agent] reads its actions"
TOOL_POLICY_KEYS = {
    "require_tools": values.text_list("Tools that the model must call."),
    "forbid_tools": values.text_list("Tools that it must not call."),
    "max_turns": Key("integer", "The most turns that it may take.", values.whole(1, 1_000_000)),
}


class ToolPolicy(NamedTuple):
    require_tools: Sequence[str] = ()
    forbid_tools: Sequence[str] = ()
    max_turns: int | None = None

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        return cls(**{key: options[key] for key in TOOL_POLICY_KEYS if key in options})

    def next_turn(self, taken: int) -> CheckResult | None:
        if self.max_turns is None or taken < self.max_turns:
            return None
        return CheckResult.failed("turns", f"was stopped at its limit of {count(self.max_turns, 'turn')}")

    def forbidden(self, called: Sequence[Call]) -> CheckResult | None:
        for call in called:
            if tool := next(filter(call.is_of, self.forbid_tools), None):
                failure = CheckResult.failed("tools", f"was stopped at a call of the forbidden tool {tool!r}")
                return replace(failure, forbidden=True)
        return None

    def tools(self, called: Sequence[Call], offered: Collection[OfferedTool]) -> CheckResult:
        if not called and not offered:
            return CheckResult.error("tools", f"could not be judged: {NO_TOOLS}")
        notes = misspelt_tools([*self.require_tools, *self.forbid_tools], offered)
        if lacking := [tool for tool in self.require_tools if not any(call.is_of(tool) for call in called)]:
            made = it_called(dict.fromkeys(call.tool for call in called))
            return CheckResult.failed(
                "tools", f"never called the required tool {', '.join(map(repr, lacking))}", made, *notes
            )
        return CheckResult.passed("tools", *notes)


def it_called(tools: Iterable[str]) -> str:
    return f"It called: {', '.join(tools) or 'no tool'}."


def misspelt_tools(named: Sequence[str], offered: Collection[OfferedTool]) -> list[str]:
    """Notes. A forbidden tool that the agent never offers is fine, but its name may be misspelt."""
    known = {name for tool in offered for name in (*tool.spellings, tool.namespace)}
    meant = ((tool, nearest(tool, known, 0.75)) for tool in named if tool not in known)
    return [f"note: the agent offers no tool {tool!r}; did you mean {near!r}?" for tool, near in meant if near]
