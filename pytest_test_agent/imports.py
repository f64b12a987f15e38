"""Importing the parts of this plugin that need `test_agent`.

People who test an agent often have a file called test_agent.py, which pytest imports under that same name. So the
plugin is a package of its own, and takes the name only once their files have been collected.
"""

import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

_NAME = "test_agent"


def own_module(name: str) -> ModuleType:
    if not hasattr(sys.modules.get(_NAME), "run_async"):
        spec = PathFinder.find_spec(_NAME, [str(Path(__file__).parents[1])])
        assert spec and spec.loader, "the two packages are installed side by side"
        sys.modules[_NAME] = package = module_from_spec(spec)
        spec.loader.exec_module(package)
    return import_module(f"{__package__}.{name}")
