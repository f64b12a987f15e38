"""Answering each wire format at its usual path."""

import json
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from test_agent.core import limits
from test_agent.gateway.conversation import Conversation, Refusal, Reply, Wire
from test_agent.gateway.wires import WIRES
from test_agent.sites.listening import Handler

if TYPE_CHECKING:
    from aiohttp import web

# A client adds its own version to a base URL, which may already end in one.
_VERSIONS = r"^(?:/v1(?:beta)?(?=/)|/(?=/))*"


def model_handler(answer: Callable[[Conversation], Awaitable[Reply]]) -> Handler:
    async def handle(request: "web.BaseRequest") -> "web.StreamResponse":
        from aiohttp import web

        path = re.sub(_VERSIONS, "", request.path)
        if request.method == "GET" and path == "/models":
            # Lightpanda refuses a model that a list lacks, and takes any model when the list is empty.
            return web.json_response({"object": "list", "data": [], "models": []})
        for wire in WIRES:
            if request.method == "POST" and (route := re.fullmatch(wire.path, path)):
                try:
                    conversation = await _read(request, wire, route)
                    return web.json_response(wire.write(conversation, await answer(conversation)))
                except Refusal as refusal:
                    return web.json_response(wire.error(refusal), status=refusal.status)
        return web.json_response({"error": {"code": 404, "message": "no wire format has this path"}}, status=404)

    return handle


async def _read(request: "web.BaseRequest", wire: Wire, route: re.Match[str]) -> Conversation:
    from aiohttp import web

    try:
        return wire.read(
            route.groupdict(), json.loads(await request.clone(client_max_size=limits.REQUEST_BYTES).read())
        )
    except web.HTTPRequestEntityTooLarge:
        raise Refusal(413, f"the request is over the limit of {limits.REQUEST_BYTES // limits.MB} MB") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Refusal(400, f"the request is not in this wire format ({type(error).__name__}: {error})") from None
