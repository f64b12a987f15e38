"""Which plugins a suite has: the installed ones, and those that its settings name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from test_agent.config.installed_plugins import installed_plugins
from test_agent.core import values
from test_agent.core.lazy import Lazy
from test_agent.core.registry import REGISTERED
from test_agent.core.values import Document

KEYS = {
    "plugins": values.text_list("Plugins to load: files that end in .py, from the suite's folder, and modules."),
    "disabled_plugins": values.text_list("Installed plugins not to load, by the names that `doctor` shows."),
}
_load = Lazy("config.plugin_loader:load")


def activate_plugins(root: Path, document: Document, raw: Mapping[str, Any]) -> bool:
    """They replace those of any earlier suite in this context. False if one could not be loaded."""
    REGISTERED.set({})
    earlier = len(document.diagnostics.errors)
    table = document.table({name: raw[name] for name in KEYS if name in raw}, (), KEYS)
    with document.diagnostics.gathering():
        installed = [each for each in installed_plugins() if each.name not in table["disabled_plugins"]]
        if installed or table["plugins"]:
            REGISTERED.set(_load(installed, table["plugins"], root, document))
    return len(document.diagnostics.errors) == earlier
