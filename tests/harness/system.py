"""This machine's paths, programs, ports and processes."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
SAMPLES = REPOSITORY / "tests/samples"
COMMAND = str(Path(sys.executable).with_name("test-agent"))

# Tests that need port 8081 itself run one after another.
default_port = pytest.mark.xdist_group("port-8081")


def skip_or_fail(reason):
    """For a missing prerequisite. A user may lack one, and CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_program(program):
    return shutil.which(program) or skip_or_fail(f"{program} is not installed")


def sealed():
    """The start of a command that runs in a network namespace with loopback only."""
    prefix = [
        require_program("unshare"),
        "-rn",
        "sh",
        "-c",
        f'{require_program("ip")} link set lo up && exec "$@"',
        "sh",
    ]
    if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode:
        skip_or_fail("this system forbids network namespaces")
    return prefix


_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
# Below the ports that the system hands out, and apart for each worker.
_PORTS = iter(range(12000 + _WORKER * 1000, 13000 + _WORKER * 1000))


def free_port():
    for port in _PORTS:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)):
                return port
    raise AssertionError("no port is free")


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out waiting for the condition"
        time.sleep(0.02)
    return value


def processes_in(folder):
    """Those that work there, or name it."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if str(folder) in f"{process.cwd()} {process.cmdline()}":
                found.append(process.cmdline())
    return found


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
