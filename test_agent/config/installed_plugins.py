"""Finding the plugins that installed packages offer."""

import os
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from typing import NamedTuple

from test_agent.core.errors import SetupError
from test_agent.core.hooks import PROJECT

_SECTION = f"[{PROJECT}]".encode()


class InstalledPlugin(NamedTuple):
    name: str
    target: str  # `module`, or `module:attribute`
    package: str  # with its version


def installed_plugins() -> list[InstalledPlugin]:
    """By name. Importing importlib.metadata and asking it is 5% of a short run, so that waits for a sign of one."""
    if not _may_be_any():
        return []
    from importlib.metadata import entry_points

    try:
        found = entry_points(group=PROJECT)
    except (TypeError, ValueError, OSError) as error:  # it parses those of every package
        raise SetupError(f"cannot find the installed plugins: a package has broken entry points: {error}") from None
    return sorted(
        InstalledPlugin(
            each.name,
            ":".join(filter(None, [each.module, each.attr])),
            f"{each.dist.name} {each.dist.version}" if each.dist else "a package",
        )
        for each in found
    )


def _may_be_any() -> bool:
    """False only if no package can have one."""
    if any(hasattr(finder, "find_distributions") for finder in sys.meta_path if finder is not PathFinder):
        return True
    return any(map(_may_hold_one, sys.path))


def _may_hold_one(folder: str) -> bool:
    try:
        names = os.listdir(folder or ".")
    except OSError:
        return os.path.isfile(folder)  # a zip
    for name in (name for name in names if name.lower().endswith((".dist-info", "egg-info"))):
        with suppress(OSError), open(os.path.join(folder, name, "entry_points.txt"), "rb") as file:
            if _SECTION in file.read():
                return True
    return False
