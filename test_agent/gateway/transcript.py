"""An attempt's calls to its model, in one shape for every provider. docs/reference/reports.md describes it."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from test_agent.core.exact_json import map_strings
from test_agent.core.results import TranscriptSummary
from test_agent.core.text import clip, one_line, plain
from test_agent.gateway.conversation import Call, Conversation, Message
from test_agent.gateway.exchange import Exchange
from test_agent.gateway.wire import Purpose

FORMAT = 1
_SHOWN_CALLS = 50  # from each end
_SHOWN_CHARACTERS = 1500


def transcript(exchanges: Sequence[Exchange], images: Mapping[int, Sequence[str]] = {}) -> dict[str, Any]:
    """`images` has the files of those that were sent, by the index of their exchange."""
    calls = []
    before = Conversation("", "", (), frozenset())
    seen: Counter[Message] = Counter()
    for index, exchange in enumerate(exchanges):
        conversation, outcome = exchange.conversation, exchange.outcome
        reply = outcome.reply
        call = {
            "turn": conversation and (conversation.turn if exchange.traits.sends_history else index),
            **(_new_parts(before, conversation, seen) if conversation else {"messages": []}),
            "text": reply and reply.text,
            "tool_calls": list(map(_tool_call, reply.calls)) if reply else [],
            "tokens": outcome.tokens._asdict() if reply and not outcome.estimated else None,
            "status": exchange.final_status,
            "error": outcome.error,
            "seconds": exchange.seconds,
        }
        if index in images:
            call["images"] = list(images[index])
        if reply and reply.stop_reason:
            call["stop_reason"] = reply.stop_reason
        if exchange.purpose != Purpose.TURN:
            call["request"] = f"{exchange.method} {exchange.path}"
        calls.append(call)
        before = conversation or before
    return {"format": FORMAT, "calls": calls}


def _tool_call(call: Call) -> dict[str, Any]:
    return {"tool": call.tool, "args": call.args, **({"namespace": call.namespace} if call.namespace else {})}


def summary_of(whole: dict[str, Any]) -> TranscriptSummary:
    """What `report.json` holds of a transcript. That must be redacted already, since this cuts its texts."""
    calls = whole["calls"]
    tools = Counter(clip(one_line(each["tool"]), 80) for call in calls for each in call["tool_calls"])
    turns = sum(call["status"] == 200 and not call["error"] and "request" not in call for call in calls)
    shown = calls if len(calls) <= 2 * _SHOWN_CALLS else [*calls[:_SHOWN_CALLS], *calls[-_SHOWN_CALLS:]]
    return TranscriptSummary(turns, dict(tools), tuple(map(_shortened, shown)))


def _shortened(call: dict[str, Any]) -> dict[str, Any]:
    tool_calls = [{**each, "args": json.dumps(each["args"], ensure_ascii=False)} for each in call["tool_calls"][:20]]
    kept = {key: value for key, value in call.items() if key not in ("system", "tools")}
    short = kept | {"messages": call["messages"][-20:], "tool_calls": tool_calls}
    return dict(map_strings(short, lambda text: clip(plain(text), _SHOWN_CHARACTERS)))


def _new_parts(before: Conversation, now: Conversation, seen: Counter[Message]) -> dict[str, Any]:
    """A request repeats earlier ones, perhaps with gaps, and the model's own words. This adds to `seen`."""
    changed = {key: getattr(now, key) for key in ("model", "system") if getattr(now, key) != getattr(before, key)}
    tools = {} if now.tools == before.tools else {"tools": sorted(tool.full_name for tool in now.tools)}
    times: Counter[Message] = Counter()
    messages = []
    for number, message in enumerate(now.messages, 1):
        times[message] += 1
        is_newest = number == len(now.messages) and now != before
        if message.role != "assistant" and (times[message] > seen[message] or is_newest):
            messages.append({"role": message.role, "text": message.text})
    seen |= times
    return {**changed, **tools, "messages": messages}
