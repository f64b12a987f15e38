"""Reading our variables, and choosing which of them a child gets."""

from collections.abc import Mapping
from typing import Any

from test_agent.agents.providers import ALL_KEY_VARIABLES
from test_agent.core import values
from test_agent.core.hosts import LOOPBACK_HOSTS
from test_agent.core.keys import Key, Table

_ALLOWED = {"PATH", "LANG", "LANGUAGE", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"}
# The agent can show any LP_* variable to its model, and these may hold a password.
_OURS = {"LP_HTTP_PROXY", "LP_BASE_URL", "LP_MODEL", "LP_PROVIDER"}


def read_variables(declared: Mapping[str, Key], given: Mapping[str, str]) -> tuple[Table, list[str]]:
    """The values of those that are set, and a message for each bad one."""
    found, errors = {}, []
    for name, key in declared.items():
        if name in given:
            try:
                found[name] = key.read(given[name].strip())
            except ValueError as error:
                errors.append(f"{name} {error}")
    return Table(declared, found), errors


def read_overrides(declared: Mapping[str, Key], given: Mapping[str, str]) -> tuple[dict[str, Any], list[str]]:
    """The settings that a variable overrides, and a message for each bad variable."""
    found, errors = read_variables({name: key for key in declared.values() for name in key.variables}, given)
    overrides: dict[str, Any] = {}
    for setting, key in declared.items():
        if names := [name for name in key.variables if name in found]:
            overrides[setting] = found[names[0]]
    return overrides, errors


def added_to(whose: str) -> Key:
    """The key `env`."""
    value = Key(("string", "integer"), "")
    return Key("object", f"Variables to add to {whose} environment.", values.variables, {}, items=value)


def _no_proxy(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables that keep requests to loopback away from a proxy."""
    hosts = ",".join(filter(None, [*LOOPBACK_HOSTS, variables.get("no_proxy") or variables.get("NO_PROXY")]))
    return {"no_proxy": hosts, "NO_PROXY": hosts}


def for_agent(environ: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    allowed = {name: value for name, value in environ.items() if name in _ALLOWED or name.startswith(("LP_", "LC_"))}
    withheld = _OURS | ALL_KEY_VARIABLES
    kept = {name: value for name, value in {**allowed, **added}.items() if name not in withheld}
    return kept | _no_proxy(added)


def for_service(environ: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in environ.items() if name not in ALL_KEY_VARIABLES}
    return {**inherited, **_no_proxy(environ), **added}
