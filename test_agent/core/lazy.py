"""Entries of a registry that are imported on first use, so that a run loads only what its cases need."""

from importlib import import_module
from typing import Any


class Lazy:
    """Stands for a function or another value. `reference` is `module:name`, within this package."""

    def __init__(self, reference: str) -> None:
        self.reference = reference

    def load(self) -> Any:
        module, name = self.reference.split(":")
        return getattr(import_module(f"test_agent.{module}"), name)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.load()(*args, **keywords)
