"""Every preset, as a function that gives it. A run loads only the one that it needs."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from test_agent.core.hooks import Register, hookimpl
from test_agent.core.lazy import Lazy
from test_agent.core.registry import Registry
from test_agent.core.settings import AgentSettings

if TYPE_CHECKING:
    from test_agent.agents.preset import Preset

LIGHTPANDA = "lightpanda"
_MODULES = {
    LIGHTPANDA: "lightpanda",
    "browser-use": "browser_use",
    "stagehand": "stagehand",
    "playwright-mcp": "playwright_mcp",
    "codex": "codex",
    "opencode": "opencode",
    "gemini-cli": "gemini_cli",
}


@hookimpl
def register_presets(register: Register) -> None:
    for name, module in _MODULES.items():
        register(name, Lazy(f"agents.{module}:PRESET").load)


PRESETS: Registry[Callable[[], "Preset"]] = Registry("preset", __name__, Lazy("agents.from_plugin:adapt"))


def preset_named(name: str | None) -> "Preset":
    """Without a name, it is that of a plain command."""
    preset: Preset = PRESETS[name]() if name else Lazy("agents.command:PRESET").load()
    return preset


def preset_of(agent: AgentSettings) -> "Preset":
    preset = preset_named(agent.preset)
    return Lazy("agents.command:beside")(preset) if agent.command and agent.preset else preset
