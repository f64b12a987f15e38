"""Stored credentials. Each is a variable that holds plain text, or a JSON object of fields."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from test_agent.core.errors import SetupError, unknown

PREFIX = "TEST_AGENT_CREDENTIAL_"
_WHOLE = ("value", "token", "password")  # the fields that plain text stands for
_PUBLIC = ("type", "username", "user", "header")  # masking `admin` would wreck every line


class Credential(NamedTuple):
    variable: str
    text: str

    @property
    def fields(self) -> dict[str, str]:
        """Empty for plain text."""
        with suppress(ValueError, RecursionError):
            if isinstance(raw := json.loads(self.text), dict):
                return {name: item if isinstance(item, str) else json.dumps(item) for name, item in raw.items()}
        return {}

    def field(self, name: str | None) -> str:
        fields = self.fields
        if name in fields:
            return fields[name]
        if name in (None, "value") or (name in _WHOLE and not fields):
            return self.text
        what = f"has an {unknown('field', str(name), fields)}" if fields else f"is no JSON object, so it has no {name}"
        raise SetupError(f"the credential in {self.variable} {what}")

    def header(self) -> tuple[str, str]:
        """How it signs an HTTP request."""
        import base64

        fields = self.fields
        if fields.keys() >= {"header", "value"}:
            return fields["header"], fields["value"]
        if fields.keys() >= {"username", "password"}:
            pair = f"{fields['username']}:{fields['password']}".encode(errors="replace")
            return "Authorization", f"Basic {base64.b64encode(pair).decode()}"
        if fields and "token" not in fields:
            needs = "token, username and password, or header and value"
            raise SetupError(f"the credential in {self.variable} signs no request; it needs {needs}")
        return "Authorization", f"Bearer {self.field('token').strip()}"

    def secrets(self) -> list[str]:
        found = [self.text, *(value for name, value in self.fields.items() if name not in _PUBLIC)]
        with suppress(SetupError):
            found.append(self.header()[1].rpartition(" ")[2])
        for value in found[:]:
            # A file that is a credential gets printed line by line, and a field may be JSON itself.
            if "\n" in value.strip() and not Credential("", value).fields:
                found += [line.rpartition(": ")[2].strip("\"' ") for line in value.split("\n")]
            elif value != self.text and value[:1] in "[{":
                found += re.findall(r'"([^"]{8,})"(?!\s*:)', value)
        return found


def variable_for(name: str) -> str:
    return PREFIX + re.sub("[^A-Z0-9]", "_", name.upper())


def stored_in(variables: Mapping[str, str]) -> dict[str, Credential]:
    return {name: Credential(name, text) for name, text in variables.items() if name.startswith(PREFIX)}


class Keyring(NamedTuple):
    """The stored credentials, with the local names that a suite has for them."""

    stored: Mapping[str, Credential]
    local: Mapping[str, str]

    def get(self, name: str) -> Credential:
        variable = variable_for(self.local.get(name, name))
        if variable not in self.stored:
            raise SetupError(f"the credential {name} is missing; set {variable}")
        return self.stored[variable]
