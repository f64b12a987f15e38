"""Asking a provider, with one free call, whether it takes a key and has a model."""

import asyncio
import json
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

from test_agent.core import limits
from test_agent.core.settings import Model
from test_agent.gateway.conversation import Refusal
from test_agent.gateway.live import LiveModel
from test_agent.gateway.payloads import provider_message
from test_agent.gateway.versions import has_version
from test_agent.gateway.wire import MALFORMED, Purpose, Request
from test_agent.gateway.wires import anthropic, gemini, openai_chat
from test_agent.web import outgoing

_SECONDS = 20
# These two answer for one model, aliases included. Of the others, many have only the list.
_BY_NAME = {
    "gemini": (gemini.WIRE, "/v1beta", {}),
    "anthropic": (anthropic.WIRE, "/v1", {"anthropic-version": "2023-06-01"}),
}


class ModelLookup(NamedTuple):
    status: int
    error: str | None = None
    exists: bool | None = None  # None: the server does not say
    others: list[str] = []  # noqa: RUF012


async def look_up(model: Model, base_url: str, environ: Mapping[str, str]) -> ModelLookup:
    wire, version, headers = _BY_NAME.get(model.provider, (openai_chat.WIRE, "", {}))
    path = f"/models/{quote(model.name.removeprefix('models/'), safe='')}" if version else "/models"
    target = path if has_version(base_url) else version + path
    request, data = Request(wire, "GET", path, target, headers, (), Purpose.FREE), b""
    try:
        async with (
            asyncio.timeout(_SECONDS),
            outgoing.session() as session,
            LiveModel(session, base_url, model.key, environ).answer(request) as answer,
        ):
            assert not isinstance(answer.body, bytes)
            async for chunk in answer.body:
                if len(data := data + chunk) > 16 * limits.MB:
                    break
    except (Refusal, TimeoutError) as error:
        return ModelLookup(502, str(error) or f"no answer in {_SECONDS} s")
    if answer.status == 404:
        return ModelLookup(404, exists=False if version else None)
    if answer.status >= 400:
        return ModelLookup(answer.status, f"HTTP {answer.status}: {provider_message(data)}")
    try:
        body = {**json.loads(data)}
        names = [model.name] if version else [each["id"].removeprefix("models/") for each in body["data"] or ()]
    except MALFORMED:
        return ModelLookup(502, f"HTTP {answer.status}, and not a list of models: {provider_message(data)}")
    return ModelLookup(
        answer.status, None, bool({model.name, f"{model.name}:latest"} & set(names)) if names else None, names
    )
