"""Finding Node and `@playwright/test`, and the cached copy that `probe --install` sets up."""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from test_agent.core import process
from test_agent.core.errors import SetupError

VERSION = "1.66.1"
CLI = "@playwright/test/cli.js"
INSTALL = "test-agent probe --install"
GET_NODE = "install Node.js 20 or newer, such as with `apt-get install nodejs npm` or `brew install node`"
_INSTALL_SECONDS = 600.0


def cache_of(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "test-agent", f"playwright-{VERSION}")


def find_node(environ: Mapping[str, str], name: str = "node") -> str:
    if not (found := shutil.which(name, path=environ.get("PATH"))):
        raise SetupError(f"{name} was not found; {GET_NODE}")
    return os.path.abspath(found)


def find_modules(starts: Sequence[Path], environ: Mapping[str, str]) -> Path:
    """The `node_modules` that has it: as Node would look from one of these folders, or else the cached one."""
    for folder in (*(each for start in starts for each in (start, *start.parents)), cache_of(environ)):
        if os.path.lexists(folder / "node_modules/@playwright/test"):
            return folder / "node_modules"
    raise SetupError(f"@playwright/test is not installed; run `{INSTALL}`")


def remedy_for(modules: Path, environ: Mapping[str, str]) -> str:
    again = INSTALL if modules.parent == cache_of(environ) else f"npm install --force --prefix {modules.parent}"
    return f"run `{again}`, or {GET_NODE}"


async def install(environ: Mapping[str, str]) -> Path:
    """A new copy takes the old one's place only once it runs."""
    node, npm, cache = find_node(environ), find_node(environ, "npm"), cache_of(environ)
    cache.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".new-", dir=cache.parent) as folder:
        (new := Path(folder, "new")).mkdir()
        flags = ("--prefix", str(new), "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock")
        for command in ([npm, "install", *flags, f"@playwright/test@{VERSION}"], [node, f"node_modules/{CLI}", "-V"]):
            finished = await process.run(command, cwd=new, env=environ, timeout=_INSTALL_SECONDS, log=True)
            if finished.trouble:
                raise SetupError(f"{Path(command[0]).name} {finished.trouble}", quoted=finished.stdout)
        if cache.exists():
            cache.rename(Path(folder, "old"))
        new.rename(cache)
    return cache
