"""What a turn script overlooks when it plays a scenario's model: the marks in results, and the short tool list."""

import re

from test_agent.gateway.conversation import Conversation, OfferedTool

FINISH, LOAD = "finish_step", "load_tools"
OUTPUT_MARK, PAGE_MARK = "--- output ---", "--- page ---"
_MARK = re.compile(rf"(?m)^(?:{OUTPUT_MARK}|{PAGE_MARK})\n")


def is_a_scenario(conversation: Conversation) -> bool:
    """Told by its tools, since `test-agent model` sees only the request."""
    return {OfferedTool(FINISH), OfferedTool(LOAD)} <= conversation.tools


def texts_for_a_script(conversation: Conversation) -> list[str]:
    """One for each message."""
    if not is_a_scenario(conversation):
        return [message.text for message in conversation.messages]
    return [_MARK.sub("", each.text, count=1) if each.role == "tool" else each.text for each in conversation.messages]
