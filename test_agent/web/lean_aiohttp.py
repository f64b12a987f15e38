"""Importing aiohttp's server without its client."""

import sys
from importlib.util import find_spec, module_from_spec
from typing import Any


def defer_client() -> None:
    """Put off `aiohttp/__init__.py` until one of its names is used.

    That file imports the client, which parses the system's certificates: together a third of a one-case run.
    The server's modules need nothing from it but `__version__`. `importlib.util.LazyLoader` is no help here,
    because importing a submodule already wakes it.
    """
    spec = None if "aiohttp" in sys.modules else find_spec("aiohttp")
    if spec is None or (loader := spec.loader) is None:
        return
    package = module_from_spec(spec)

    def load(name: str) -> Any:
        if name.startswith("__") or find_spec(f"aiohttp.{name}"):
            raise AttributeError(name)  # `from . import name` then imports that submodule
        del package.__dict__["__getattr__"]
        loader.exec_module(package)
        return getattr(package, name)

    package.__dict__.update(__getattr__=load, __version__="3")
    sys.modules["aiohttp"] = package
