"""Every wire format."""

import re

from test_agent.gateway.wire import Wire
from test_agent.gateway.wires import anthropic, gemini, openai_chat, openai_responses

WIRES = (openai_chat.WIRE, openai_responses.WIRE, gemini.WIRE, anthropic.WIRE)


def wire_of_call(path: str) -> Wire | None:
    return next((wire for wire in WIRES if re.fullmatch(wire.path, path)), None)
