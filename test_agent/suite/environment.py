"""Which of our variables a child gets."""

from collections.abc import Mapping

from test_agent.agents.providers import ALL_KEY_VARIABLES
from test_agent.core.settings import NO_PROXY

_ALLOWED = {"PATH", "LANG", "LANGUAGE", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"}
# The agent can show any LP_* variable to its model, and these may hold a password.
_OURS = {"LP_HTTP_PROXY", "LP_BASE_URL", "LP_MODEL", "LP_PROVIDER"}


def for_agent(environ: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    allowed = {name: value for name, value in environ.items() if name in _ALLOWED or name.startswith(("LP_", "LC_"))}
    withheld = _OURS | ALL_KEY_VARIABLES
    return {name: value for name, value in {**allowed, **added}.items() if name not in withheld}


def for_service(environ: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in environ.items() if name not in ALL_KEY_VARIABLES}
    no_proxy = ",".join(filter(None, [NO_PROXY, environ.get("no_proxy") or environ.get("NO_PROXY")]))
    return {**inherited, "no_proxy": no_proxy, "NO_PROXY": no_proxy, **added}
