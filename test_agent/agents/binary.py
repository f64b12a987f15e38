"""Finding the Lightpanda binary, and asking a program its version."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from test_agent.core import process
from test_agent.core.errors import SetupError
from test_agent.core.files import checkout_of
from test_agent.core.text import plain

UNKNOWN = "unknown"
REMEDY = "LPD must name a Lightpanda binary"


class Binary(NamedTuple):
    path: Path
    version: str

    @property
    def is_recent(self) -> bool:
        """Whether it surely has `--ca-cert` and `--trace`. An unknown flag is fatal, and 1.0.0-dev may be any age."""
        numbers = re.match(r"(\d+)\.(\d+)\.(\d+)", self.version)
        return self.version == "1.0.1" or (numbers is not None and tuple(map(int, numbers.groups())) > (1, 0, 1))


def locate(chosen: tuple[str, str] | None, root: Path, search_path: str | None = None) -> Path:
    if chosen:
        variable, value = chosen
        path = Path(("/" not in value and shutil.which(value, path=search_path)) or os.path.expanduser(value))
        return _runnable(path.absolute(), f"{variable}={value}")
    top = checkout_of(root)
    if top and (built := top / "zig-out/bin/lightpanda").exists():
        return _runnable(built, str(built))
    # The package's own launcher, or importing it, would add 200 ms to every start.
    package = find_spec("lightpanda")
    if package and package.origin and (packaged := Path(package.origin).with_name("lightpanda")).exists():
        return _runnable(packaged, str(packaged))
    raise SetupError("no Lightpanda binary: the `lightpanda` package is not installed. Set LPD to a binary's path")


def _runnable(path: Path, shown: str) -> Path:
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        fault = "is not an executable file" if os.path.exists(path) else "does not exist"
        raise SetupError(f"{shown} {fault}; {REMEDY}")
    return path


async def identify(
    path: Path, args: Sequence[str], env: Mapping[str, str], scratch: Path, timeout: float, remedy: str
) -> Binary:
    try:
        finished = await process.run([str(path), *args], cwd=scratch, env=env, timeout=timeout)
    except SetupError as error:
        raise SetupError(f"{error}; {remedy}") from None
    if finished.code and finished.timed_out_after is None and not finished.flooded and not finished.stdout:
        what = f"`{path} {' '.join(args)}` {finished.trouble}; {remedy}"
        raise SetupError(what, quoted=finished.stderr)
    found = re.search(r"\b\d+\.\d+\.\d+[\w.+-]{0,60}|^[0-9a-f]{7,40}$", plain(finished.stdout or finished.stderr))
    return Binary(path, found[0] if found and not finished.trouble else UNKNOWN)
