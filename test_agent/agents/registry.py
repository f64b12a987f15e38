"""Every preset, as the module that holds it. A run loads only the one that it needs."""

from typing import TYPE_CHECKING

from test_agent.core.lazy import Lazy

if TYPE_CHECKING:
    from test_agent.agents.preset import Preset

LIGHTPANDA = "lightpanda"
PRESETS = {LIGHTPANDA: "lightpanda", "opencode": "opencode", "gemini-cli": "gemini_cli"}


def preset_named(name: str | None) -> "Preset":
    """Without a name, the suite gives a command."""
    preset: Preset = Lazy(f"agents.{PRESETS[name] if name else 'command'}:PRESET").load()
    return preset
