"""Importing plugins and calling their hooks. Whatever goes wrong is an error that names the plugin."""

import hashlib
import inspect
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from test_agent.config.installed_plugins import InstalledPlugin
from test_agent.core.errors import Interrupted, SetupError, unknown
from test_agent.core.files import decoded, read_bytes
from test_agent.core.hooks import hooks_of
from test_agent.core.lazy import Lazy
from test_agent.core.plugin_calls import BadEntry, place_of, summary_of
from test_agent.core.plugin_output import printing_as
from test_agent.core.registry import Plugin, PluginError, Registration, Registry
from test_agent.core.values import Document

REGISTRIES = {
    "register_assertions": Lazy("assertions.registry:ASSERTIONS"),
    "register_tools": Lazy("tools.registry:TOOLS"),
    "register_presets": Lazy("agents.registry:PRESETS"),
    "register_reporters": Lazy("reporters.registry:REPORTERS"),
    "register_mutants": Lazy("mutants.registry:MUTANTS"),
    "register_perturbations": Lazy("perturbations.registry:PERTURBATIONS"),
}
_NAME = r"[a-z][a-z0-9_-]{0,39}"  # it may become a key in YAML, a folder's name and the name of a model's tool


class _Refusal(Exception):
    """Why a plugin cannot be used. The words follow its name. `hook` is the function that is to blame."""

    def __init__(self, what: str, hook: object = None) -> None:
        super().__init__(what)
        self.hook = hook


def load(
    installed: Sequence[InstalledPlugin], named: Sequence[str], root: Path, document: Document
) -> dict[Registration, Any]:
    """The entries of those that loaded. The errors of the others are noted."""
    loader = _Loader(document)
    for each in installed:
        hint = f'; to do without it, put disabled_plugins = ["{each.name}"] at the top of test-agent.toml'
        loader.add(Plugin(each.name, each.package, _code_of(each.target)), partial(_imported, each.target), hint)
    for name in named:
        if name.endswith(".py"):
            loader.add(Plugin(name, document.path.name, file := (root / name).resolve()), partial(_executed, file))
        else:
            hint = f'; for the file, write "{name}.py"' if (root / f"{name}.py").is_file() else ""
            loader.add(Plugin(name, document.path.name, _code_of(name)), partial(_imported, name), hint)
    return loader.entries


class _Loader:
    def __init__(self, document: Document) -> None:
        self.entries: dict[Registration, Any] = {}
        self._document = document
        self._modules: list[object] = []

    def add(self, plugin: Plugin, imported: Callable[[], object], hint: str = "") -> None:
        with self._document.diagnostics.gathering(), self._blaming(plugin, hint), printing_as(plugin.name):
            module = imported()
            # The settings may name one that is installed too, so that its absence is an error.
            if not any(module is each or _same_file(module, each) for each in self._modules):
                self._modules.append(module)
                self.entries |= self._entries_of(plugin, module)

    def _entries_of(self, plugin: Plugin, module: object) -> dict[Registration, Any]:
        hooks, entries = _checked_hooks(module, plugin), dict[Registration, Any]()
        for name in (name for name in REGISTRIES if name in hooks):
            registry, refusals = REGISTRIES[name].load(), list[_Refusal]()
            if hooks[name](register=partial(self._register, plugin, registry, entries, refusals)):
                raise _Refusal(f"returns something from {name}; call register(NAME, …) there", _function(hooks[name]))
            if refusals:  # which it has caught
                raise refusals[0]
        if not entries:
            raise _Refusal("registers nothing; it needs a hook under @hookimpl that calls register(NAME, …)")
        return entries

    def _register(
        self,
        plugin: Plugin,
        registry: Registry[Any],
        entries: dict[Registration, Any],
        refusals: list[_Refusal],
        *args: object,
    ) -> None:
        try:
            if len(args) != 2 or not isinstance(name := args[0], str) or not re.fullmatch(_NAME, name):
                raise _Refusal("must call register(NAME, …) with a name of up to 40 of a-z, 0-9, _ and -")
            owner = Registration(plugin, registry.kind, name)
            rivals = [each.plugin for each in (*self.entries, *entries) if (each.kind, each.name) == owner[1:]]
            if rivals or name in registry.built_in:
                by = f"the plugin {rivals[0].name}" if rivals else "a built-in one"
                raise _Refusal(f"registers the {registry.kind} {name}, but that name is taken by {by}")
            try:
                entries[owner] = registry.adapt(owner, args[1])
            except BadEntry as error:
                raise _Refusal(f"registers the {registry.kind} {name}, which {error}") from None
        except _Refusal as refusal:
            refusals.append(refusal)
            raise

    @contextmanager
    def _blaming(self, plugin: Plugin, hint: str) -> Iterator[None]:
        try:
            yield
        except (Interrupted, KeyboardInterrupt):
            raise
        except BaseException as error:
            place = place_of(error, plugin)
            if isinstance(error, _Refusal):
                what, code = str(error), getattr(error.hook, "__code__", None)
                place = (Path(code.co_filename), code.co_firstlineno) if code else place
            else:
                what = f"cannot be loaded: {summary_of(error)}"
            if not place and plugin.origin == self._document.path.name:
                place = self._document.path, self._document.line_of(("plugins",))
            raise PluginError(f"the plugin {plugin.name} {what}{hint}", *place or ()) from None


def _checked_hooks(module: object, plugin: Plugin) -> dict[str, pluggy.HookCaller]:
    try:
        hooks = hooks_of(module, plugin.name)
    except pluggy.PluginValidationError as error:
        raise _Refusal(f"has a hook that is declared wrongly: {error}") from None
    for name, hook in hooks.items():
        function = _function(hook)
        if name not in REGISTRIES:
            raise _Refusal(f"has an {unknown('hook', name, REGISTRIES)}", function)
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise _Refusal(f"must define {name} as a plain function, with no async and no yield", function)
    if unmarked := [name for name in REGISTRIES if name not in hooks and hasattr(module, name)]:
        raise _Refusal(f"has no @hookimpl above {unmarked[0]}", getattr(module, unmarked[0]))
    return hooks


def _function(hook: pluggy.HookCaller) -> object:
    return hook.get_hookimpls()[0].function


def _same_file(one: object, other: object) -> bool:
    files = [getattr(each, "__file__", None) for each in (one, other)]
    return all(files) and len({Path(str(each)).resolve() for each in files}) == 1


def _code_of(target: str) -> Path | None:
    """The file or folder of its top package, which is found without running anything."""
    with suppress(ImportError, ValueError):
        if (spec := find_spec(re.split("[.:]", target)[0])) and spec.submodule_search_locations:
            return Path(next(iter(spec.submodule_search_locations)))
        if spec and spec.origin:
            return Path(spec.origin)
    return None


def _imported(target: str) -> object:
    """With the colon, a missing module is an error of its own, and is not taken for an attribute."""
    return pkgutil.resolve_name(target if ":" in target else f"{target}:")


def _executed(file: Path) -> ModuleType:
    """Anew each time, from its source, so that no __pycache__ is read or written."""
    try:
        data = read_bytes(file)
        source = decoded(data, file) if b"\0" in data else data  # Python reads any encoding but UTF-16 and UTF-32
    except SetupError as error:
        raise _Refusal(error.problems[0].what) from None
    module = ModuleType(f"test_agent_plugin_{hashlib.sha256(bytes(file)).hexdigest()[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses and pickle look for it there
    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    return module
