"""How an attempt reaches pages."""

from pathlib import Path
from typing import NamedTuple

from test_agent.core.hosts import Host

HOST_NOT_ALLOWED = "is neither the app nor among the hosts under [scenarios]"


class WebRoute(NamedTuple):
    """How pages are reached. With a certificate, the proxy is ours, and answers for every HTTPS host."""

    proxy: str | None = None
    certificate: Path | None = None
    with_loopback: bool = False  # pages on this machine go through it too
    allowed_hosts: tuple[Host, ...] | None = None  # the proxy turns any other host away
    direct: tuple[Host, ...] = ()  # those of them that need not go through it
    no_proxy: str | None = None  # in place of the agent's, where its requests to this machine are logged
