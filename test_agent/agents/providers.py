"""Model providers, and the variables that hold their keys."""

import re

KEY_VARIABLES: dict[str, tuple[str, ...]] = {
    "gemini": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "openai": ("OPENAI_API_KEY",),
    "openai_compatible": ("OPENAI_API_KEY",),
    "huggingface": ("HF_TOKEN",),
    "mistral": ("MISTRAL_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY",),
    "vercel": ("AI_GATEWAY_API_KEY",),
    "vertex": ("VERTEX_API_KEY",),
    "ollama": (),
    "llama_cpp": (),
}
ALL_KEY_VARIABLES = frozenset(name for names in KEY_VARIABLES.values() for name in names)


def how_to_turn_on(provider: str) -> str:
    return "set " + " or ".join(KEY_VARIABLES[provider] or ["LP_BASE_URL"])


def is_drifting(model: str) -> bool:
    """Whether the provider may point this name at another model overnight."""
    return re.search(r"[-:](?:latest|preview)(?:$|-)", model, re.IGNORECASE) is not None
