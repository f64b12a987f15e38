"""Every wire format."""

from test_agent.gateway.wires import gemini, openai_chat

WIRES = (openai_chat.WIRE, gemini.WIRE)
