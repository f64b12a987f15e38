"""The hooks by which the built-in parts and the plugins register what they add."""

from collections.abc import Callable

import pluggy

PROJECT = "test_agent"  # also the group of the entry points
hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)

Register = Callable[[str, object], None]  # takes a name, and what it stands for


class _Specifications:
    @_hookspec
    def register_assertions(self, register: Register) -> None:
        """For `assert` in any case."""

    @_hookspec
    def register_tools(self, register: Register) -> None:
        """For the steps of drills and scenarios."""

    @_hookspec
    def register_presets(self, register: Register) -> None:
        """For `preset` under [agent]."""

    @_hookspec
    def register_reporters(self, register: Register) -> None:
        """For `--report`."""

    @_hookspec
    def register_mutants(self, register: Register) -> None:
        """For `mutate`."""

    @_hookspec
    def register_perturbations(self, register: Register) -> None:
        """For `perturb`."""


def hooks_of(module: object, name: str) -> dict[str, pluggy.HookCaller]:
    """Those that it implements, known or not. Raises `pluggy.PluginValidationError` for a wrong signature.

    Each module has a manager of its own, so that whatever is registered or raised has one known source.
    """
    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(_Specifications)
    manager.register(module, name)
    return {hook.name: hook for hook in manager.get_hookcallers(module) or ()}
