"""Making an agent's own Chromium trust our certificate. It reads no variable for that, only a database in its HOME."""

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from test_agent.core import process
from test_agent.core.errors import SetupError

_SECONDS = 60.0


def why_not_trusted(environ: Mapping[str, str]) -> str | None:
    if sys.platform != "linux":
        return "Chromium reads no certificate from HOME on this system, so it needs --ignore-certificate-errors"
    if not shutil.which("certutil", path=environ.get("PATH")):
        return "certutil is not installed; get it with `apt-get install libnss3-tools` or `dnf install nss-tools`"
    return None


async def trust_in_chromium(certificate: Path, home: Path, environ: Mapping[str, str]) -> None:
    """Where that cannot be done, it does nothing: most agents start no Chromium, and most cases read no HTTPS."""
    if why_not_trusted(environ):
        return
    (database := home / ".pki/nssdb").mkdir(parents=True, exist_ok=True)
    command = ["certutil", "-A", "-d", "sql:.", "-n", "test-agent", "-t", "C,,", "-i", str(certificate)]
    finished = await process.run(command, cwd=database, env=environ, timeout=_SECONDS)
    if finished.trouble:
        raise SetupError(f"certutil {finished.trouble}", quoted=finished.stderr)
