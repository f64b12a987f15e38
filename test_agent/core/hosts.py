"""Hosts and ports: this machine's, and those that a case may ask."""

import re
from typing import Any, NamedTuple
from urllib.parse import SplitResult, urlsplit

from test_agent.core import values

LOOPBACK = "127.0.0.1"
LOOPBACK_HOSTS = (LOOPBACK, "localhost", "::1")
_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}


def port_of(url: SplitResult) -> int | None:
    """The one that it names, or else its scheme's. Raises `ValueError`."""
    return url.port or _PORTS.get(url.scheme)


def is_loopback(name: str) -> bool:
    """As a browser sees it, which also takes `shop.localhost` and 127.0.0.2 for this machine."""
    return name in LOOPBACK_HOSTS or re.fullmatch(r".+\.localhost|127(\.\d+){3}", name) is not None


def resolvable(name: str) -> str:
    """Not every system knows the names below `localhost`."""
    return "localhost" if name.endswith(".localhost") else name


class Host(NamedTuple):
    name: str  # `*.` before it stands for any subdomain
    port: int | None  # None: any

    @property
    def is_local(self) -> bool:
        return self.name == LOOPBACK

    def spellings(self) -> list[str]:
        """As a list of hosts that bypass a proxy has it."""
        names = [f"[{name}]" if ":" in name else name for name in (LOOPBACK_HOSTS if self.is_local else [self.name])]
        return [f"{name}:{self.port}" if self.port else name for name in names]


def host_of(text: str) -> Host:
    """Of a URL, or of `name` or `name:port`. Raises `ValueError`."""
    parts = urlsplit(text if "://" in text else f"//{text}")
    if not re.fullmatch(r"(\*\.)?[\w.:-]+", parts.hostname or "") or parts.scheme not in (
        "",
        "http",
        "https",
        "ws",
        "wss",
    ):
        raise ValueError(f"names {text!r}, which is not a host name")
    name = LOOPBACK if parts.hostname in LOOPBACK_HOSTS else str(parts.hostname)
    return Host(name, port_of(parts))


def hosts(value: Any) -> tuple[Host, ...]:
    return tuple(map(host_of, values.texts(value)))


def allows(allowed_hosts: tuple[Host, ...], url: str) -> bool:
    try:
        # A browser takes a backslash for a slash, and Python for a part of the user's name.
        asked = host_of(url) if "://" in url and "\\" not in url.partition("?")[0] else None
    except ValueError:
        return False
    return asked is not None and any(
        host.port in (None, asked.port)
        and (asked.name == host.name or (host.name.startswith("*.") and asked.name.endswith(host.name[1:])))
        for host in allowed_hosts
    )
