"""Model providers: where they are, and the variables that hold their keys."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from test_agent.core.credentials import PREFIX
from test_agent.core.settings import Model
from test_agent.gateway.versions import with_version


class Provider(NamedTuple):
    keys: tuple[str, ...]
    base_url: str | None = None  # as its own SDK takes it
    url_variable: str = "OPENAI_BASE_URL"  # where that SDK looks for another
    version: str = ""  # that other SDKs than its own expect at the end of a base URL
    wired: bool = True  # the gateway speaks its format
    public_list: bool = False  # it lists its models to anyone


PROVIDERS = {
    "gemini": Provider(
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        "/v1beta",
    ),
    "anthropic": Provider(("ANTHROPIC_API_KEY",), "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "/v1"),
    "openai": Provider(("OPENAI_API_KEY",), "https://api.openai.com/v1"),
    "openai_compatible": Provider(("OPENAI_API_KEY",)),
    "huggingface": Provider(("HF_TOKEN",), "https://router.huggingface.co/v1", public_list=True),
    "mistral": Provider(("MISTRAL_API_KEY",), "https://api.mistral.ai/v1"),
    "openrouter": Provider(("OPENROUTER_API_KEY",), "https://openrouter.ai/api/v1", public_list=True),
    "vercel": Provider(("AI_GATEWAY_API_KEY",), "https://ai-gateway.vercel.sh/v1", public_list=True),
    "vertex": Provider(("VERTEX_API_KEY",), wired=False),
    "ollama": Provider((), wired=False),
    "llama_cpp": Provider(()),
}
WIRED = tuple(name for name, provider in PROVIDERS.items() if provider.wired)
OPENAI_LIKE = tuple(name for name in WIRED if name not in ("gemini", "anthropic"))
ALL_KEY_VARIABLES = frozenset(name for provider in PROVIDERS.values() for name in provider.keys)
OLLAMA_KEY = "OLLAMA_API_KEY"  # of the model that looks at screenshots


def sdk_variables(model: Model, providers: Iterable[str]) -> dict[str, str]:
    """Those by which the SDKs of these providers find the model."""
    env: dict[str, str] = {}
    for name in providers:
        env |= dict.fromkeys(PROVIDERS[name].keys if model.key else (), model.key or "")
        env |= {PROVIDERS[name].url_variable: model.base_url} if model.base_url else {}
    return env


def without_keys(variables: Mapping[str, str]) -> dict[str, str]:
    """For code that a model wrote: no model's key, no address that may hold one, and no stored credential."""
    withheld = {*ALL_KEY_VARIABLES, OLLAMA_KEY, "LP_BASE_URL", "LP_HTTP_PROXY"}
    return {name: value for name, value in variables.items() if name not in withheld and not name.startswith(PREFIX)}


def address_of(model: Model) -> str:
    return model.base_url or PROVIDERS[model.provider].base_url or ""


def versioned_address(model: Model) -> str:
    return with_version(address_of(model), PROVIDERS[model.provider].version)


def how_to_turn_on(provider: str) -> str:
    return "set " + " or ".join(PROVIDERS[provider].keys or ["LP_BASE_URL"])


def is_drifting(model: str) -> bool:
    """Whether the provider may point this name at another model overnight."""
    return re.search(r"[-:](?:latest|preview)(?:$|-)", model, re.IGNORECASE) is not None


def refuses_the_key(error: str) -> bool:
    """Gemini says so with a 400, and a 403 may be about one request alone."""
    about_the_key = (
        r"api[ _-]?key[^\n]{0,60}(?:not valid|invalid|expired|leaked|suspended)|(?:invalid|incorrect)[\w -]{0,12}key"
    )
    status = re.search(r"HTTP (\d{3})", error)
    if status and status[1] not in ("400", "403"):
        return status[1] == "401"
    return re.search(rf"{about_the_key}|permission.denied|unauthenticated", error, re.IGNORECASE) is not None
