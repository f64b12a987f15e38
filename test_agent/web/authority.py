"""A certificate authority for one run. Its key stays in memory, and nothing but that run's agents trusts it."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import trustme

from test_agent.core.files import write_file
from test_agent.core.scratch import scratch_folder


class Authority:
    def __init__(self, folder: Path) -> None:
        self._ca = trustme.CA(organization_name="test-agent", organization_unit_name="one run")
        self._contexts: dict[str, ssl.SSLContext] = {}
        self.certificate = folder / "authority.pem"
        write_file(self.certificate, self._ca.cert_pem.bytes())

    def context_for(self, host: str) -> ssl.SSLContext:
        """Raises `ValueError` for what is not a host's name."""
        if host not in self._contexts:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            first, dot, parent = host.partition(".")
            # trustme refuses an underscore in a name, and a wildcard covers one in the first label.
            self._ca.issue_cert(f"*{dot}{parent}" if "_" in first else host).configure_cert(context)
            self._contexts[host] = context
        return self._contexts[host]


@contextmanager
def authority() -> Iterator[Authority]:
    with scratch_folder() as folder:
        yield Authority(folder)
