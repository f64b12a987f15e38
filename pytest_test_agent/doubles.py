"""The model and the web that a fixture hands to a test."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.gateway.session import GatewaySession
from test_agent.gateway.tool_calls import tool_uses
from test_agent.web.request_log import RequestLog


class WebRequest(NamedTuple):
    method: str
    url: str
    status: int | None
    body: bytes | None  # None: too large to keep


class CalledTool(NamedTuple):
    name: str
    args: Any
    result: str | None  # None: the agent has sent none


@dataclass(frozen=True, kw_only=True)
class WebDouble:
    url: str  # of the fixtures, on a free port that needs no proxy
    proxy: str
    certificate: Path
    env: dict[str, str] = field(repr=False)
    _proxied: RequestLog = field(repr=False)
    _direct: RequestLog = field(repr=False)  # of what came to `url`, through the proxy or not
    _own_urls: list[str] = field(repr=False)

    @property
    def requests(self) -> list[WebRequest]:
        """A call to a model is none of them, though a client may send it through the proxy."""
        others = [each for each in self._proxied.requests if not each.url.startswith(tuple(self._own_urls))]
        logged = sorted([*others, *self._direct.requests], key=lambda each: each.at)
        return [WebRequest(each.method, each.url, each.status, each.sent) for each in logged]


@dataclass(frozen=True, kw_only=True)
class ModelDouble:
    name: str
    provider: str
    base_url: str
    api_key: str = field(repr=False)
    env: dict[str, str] = field(repr=False)
    task: str | None = field(repr=False)  # of a recording, like `web`
    web: WebDouble | None = field(repr=False)
    _session: GatewaySession = field(repr=False)

    @property
    def requests(self) -> list[Any]:
        """The body of each call. It is a copy, since calls share their equal parts."""
        bodies: list[Any] = json.loads(json.dumps([each.body for each in list(self._session.exchanges)]))
        return bodies

    @property
    def tool_calls(self) -> list[CalledTool]:
        uses = tool_uses(list(self._session.exchanges))
        return [CalledTool(use.call.tool, use.call.args, use.result.text if use.result else None) for use in uses]
