"""Every preset, as the module that holds it. A run loads only the one that it needs."""

from typing import TYPE_CHECKING

from test_agent.core.lazy import Lazy
from test_agent.core.settings import AgentSettings

if TYPE_CHECKING:
    from test_agent.agents.preset import Preset

LIGHTPANDA = "lightpanda"
PRESETS = {
    LIGHTPANDA: "lightpanda",
    "browser-use": "browser_use",
    "stagehand": "stagehand",
    "playwright-mcp": "playwright_mcp",
    "codex": "codex",
    "opencode": "opencode",
    "gemini-cli": "gemini_cli",
}


def preset_named(name: str | None) -> "Preset":
    """Without a name, it is that of a plain command."""
    preset: Preset = Lazy(f"agents.{PRESETS[name] if name else 'command'}:PRESET").load()
    return preset


def preset_of(agent: AgentSettings) -> "Preset":
    preset = preset_named(agent.preset)
    return Lazy("agents.command:beside")(preset) if agent.command and agent.preset else preset
