"""Stored credentials. Each is a variable that holds plain text, or a JSON object of fields."""

import base64
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from test_agent.core.errors import SetupError, unknown
from test_agent.core.secret_parts import PUBLIC_FIELDS, fields_in, is_common, lines_of
from test_agent.core.secret_search import SHORTEST

PREFIX = "TEST_AGENT_CREDENTIAL_"
_WHOLE = ("value", "token", "password")  # the fields that plain text stands for
_SHORTEST_LINE = 10  # innocent text has `[default]` and `clusters:` too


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
        what = (
            f"has an {unknown('field', str(name), fields)}" if fields else f"is not a JSON object, so it has no {name}"
        )
        raise SetupError(f"the credential in {self.variable} {what}")

    def header(self) -> tuple[str, str]:
        """How it signs an HTTP request."""
        fields = self.fields
        if fields.keys() >= {"header", "value"}:
            return fields["header"], fields["value"]
        if fields.keys() >= {"username", "password"}:
            pair = f"{fields['username']}:{fields['password']}".encode(errors="replace")
            return "Authorization", f"Basic {base64.b64encode(pair).decode()}"
        if fields and "token" not in fields:
            needs = "token, username and password, or header and value"
            raise SetupError(f"the credential in {self.variable} cannot sign a request; it needs {needs}")
        return "Authorization", f"Bearer {self.field('token').strip()}"

    def secrets(self) -> list[str]:
        """The whole first. Unlike in other secrets, every value in it counts, but for those of the public fields."""
        values = [value for name, value in fields_in(self.text) if name not in PUBLIC_FIELDS and not is_common(value)]
        found = [self.text, *values]
        found += [text for name, text in self.fields.items() if name not in PUBLIC_FIELDS and any(fields_in(text))]
        with suppress(SetupError):
            if "\n" not in (signature := self.header()[1]):
                found.append(signature.rpartition(" ")[2])
        # A file that is a credential gets printed line by line.
        files = [text for text in (self.text, *values) if "\n" in text.strip() and not any(fields_in(text))]
        lines = [line.rpartition(": ")[2].strip("\"' ") for text in files for line in lines_of(text)]
        return found + [line for line in lines if len(line) >= _SHORTEST_LINE and not is_common(line)]

    def common_words(self) -> set[str]:
        """The fields and lines in it that are too common to be masked, and that stored recordings have masked."""
        values = [self.text, *(value for name, value in self.fields.items() if name not in PUBLIC_FIELDS)]
        lines = (line.rpartition(": ")[2].strip("\"' ") for text in values for line in lines_of(text))
        words = {line for line in lines if len(line) >= SHORTEST}
        return {word for word in words if is_common(word) or len(word) < _SHORTEST_LINE} - set(self.secrets())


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
