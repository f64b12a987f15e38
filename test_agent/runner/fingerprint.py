"""A digest of what a case asks for and what it checks. Baselines hold it, so the same case must keep the same one."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from test_agent.actions.action import Action
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.errors import SetupError
from test_agent.core.files import read_bytes, read_text
from test_agent.gateway.tool_policy import TOOL_POLICY_KEYS


def fingerprint(action: Action, specs: Sequence[AssertionSpec], options: Mapping[str, Any]) -> str:
    """Its place, its tags, its target and the order of its assertions are no part of it."""
    rules = {key: options[key] for key in TOOL_POLICY_KEYS if key in options}
    assertions = sorted(_digest([spec.type, spec.source, spec.value, spec.options, _files_of(spec)]) for spec in specs)
    return _digest([action.definition, assertions, rules])


def _files_of(spec: AssertionSpec) -> list[str]:
    """Whatever their encoding and their line ends."""
    contents = []
    for path in dict.fromkeys(spec.paths):
        with suppress(SetupError):  # a golden that is missing
            contents.append(read_bytes(path).hex() if path.suffix == ".png" else read_text(path).strip())
    return sorted(contents)


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(_plain(data)).encode()).hexdigest()[:12]


def _plain(data: object) -> object:
    """Lists of texts, since a key may be a path into JSON and a number may be of any type."""
    if isinstance(data, Mapping):
        return sorted(([_plain(key), _plain(value)] for key, value in data.items()), key=json.dumps)
    if isinstance(data, list | tuple):
        return list(map(_plain, data))
    return str(data)
