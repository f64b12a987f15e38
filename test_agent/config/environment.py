"""Which of our variables a child gets."""

from collections.abc import Mapping

from test_agent.agents.providers import ALL_KEY_VARIABLES
from test_agent.core.settings import LOOPBACK_HOSTS

_ALLOWED = {"PATH", "LANG", "LANGUAGE", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"}
# The agent can show any LP_* variable to its model, and these may hold a password.
_OURS = {"LP_HTTP_PROXY", "LP_BASE_URL", "LP_MODEL", "LP_PROVIDER"}


def _loopback_direct(variables: Mapping[str, str]) -> dict[str, str]:
    hosts = ",".join(filter(None, [*LOOPBACK_HOSTS, variables.get("no_proxy") or variables.get("NO_PROXY")]))
    return {"no_proxy": hosts, "NO_PROXY": hosts}


def for_agent(environ: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    allowed = {name: value for name, value in environ.items() if name in _ALLOWED or name.startswith(("LP_", "LC_"))}
    withheld = _OURS | ALL_KEY_VARIABLES
    kept = {name: value for name, value in {**allowed, **added}.items() if name not in withheld}
    return kept | _loopback_direct(added)


def for_service(environ: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in environ.items() if name not in ALL_KEY_VARIABLES}
    return {**inherited, **_loopback_direct(environ), **added}
