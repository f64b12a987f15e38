"""Finding the plugins that installed packages offer.

`importlib.metadata.entry_points` parses every package's, which with its import is 5% of a short run. So we look for the
name of our group first, and ask it only about the packages that have that.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from test_agent.core.errors import SetupError
from test_agent.core.hooks import PROJECT

if TYPE_CHECKING:
    from importlib.metadata import Distribution

_FILE, _SECTION = "entry_points.txt", f"[{PROJECT}]"


class InstalledPlugin(NamedTuple):
    name: str
    target: str  # `module`, or `module:attribute`
    package: str  # with its version


def installed_plugins() -> list[InstalledPlugin]:
    """By name. Of two copies of a package, the first on Python's path counts, as it does for an import."""
    found = set()
    for name in {each.name for each in _candidates() if _SECTION in (each.read_text(_FILE) or "")}:
        try:
            package = _metadata().distribution(name)
            for each in package.entry_points.select(group=PROJECT):
                target = each.value.partition("[")[0].replace(" ", "")  # without its extras
                found.add(InstalledPlugin(each.name, target, f"{name} {package.version}"))
        except (TypeError, ValueError, ImportError) as error:
            raise SetupError(f"the package {name} has a plugin, and broken metadata; reinstall it: {error}") from None
    return sorted(found)


def _candidates() -> Iterator["Distribution"]:
    for finder in sys.meta_path:
        if finder is not PathFinder and hasattr(finder, "find_distributions"):
            yield from finder.find_distributions(_metadata().DistributionFinder.Context())
    for entry in sys.path:
        if os.path.isfile(entry):  # a zip
            yield from _metadata().distributions(path=[entry])
        else:
            yield from (_metadata().Distribution.at(folder) for folder in _folders_with_the_group(entry or "."))


def _folders_with_the_group(parent: str) -> list[str]:
    found = []
    with suppress(OSError):
        for name in (name for name in os.listdir(parent) if name.lower().endswith((".dist-info", "egg-info"))):
            with suppress(OSError), open(os.path.join(parent, name, _FILE), "rb") as file:
                if _SECTION.encode() in file.read():
                    found.append(os.path.join(parent, name))
    return found


def _metadata() -> ModuleType:
    return import_module("importlib.metadata")
