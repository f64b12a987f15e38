"""Every wire format, and the paths that belong to each."""

import re
from typing import NamedTuple

from test_agent.gateway.wire import Purpose, Wire
from test_agent.gateway.wires import anthropic, gemini, gemini_interactions, openai_chat, openai_responses

WIRES = (openai_chat.WIRE, openai_responses.WIRE, gemini.WIRE, gemini_interactions.WIRE, anthropic.WIRE)

# Azure, and providers that offer another's format beside their own.
_PREFIX = r"^/(?:openai(?:/deployments/[^/]+)?|anthropic)(?:/v1)?(?=/)"


class Route(NamedTuple):
    wire: Wire
    purpose: Purpose


def without_prefix(path: str) -> str:
    return re.sub(_PREFIX, "", path)


def route_of(method: str, path: str) -> Route | None:
    """For all but the lists of models, whose format shows only in a request's headers."""
    path = without_prefix(path)
    for wire in WIRES:
        posts = (
            (wire.path, Purpose.TURN),
            (wire.side_calls, Purpose.SIDE_CALL),
            (wire.counting[0] if wire.counting else None, Purpose.FREE),
        )
        for pattern, purpose in posts:
            if method == "POST" and pattern and re.fullmatch(pattern, path):
                return Route(wire, purpose)
        if wire.lookups and re.fullmatch(wire.lookups, f"{method} {path}"):
            return Route(wire, Purpose.LOOKUP)
    return None


def model_in(path: str) -> str:
    """Gemini and Azure name it there."""
    found = re.match(r"/models/(.+):\w+$|/openai/deployments/([^/]+)/", path)
    return found[1] or found[2] if found else ""
