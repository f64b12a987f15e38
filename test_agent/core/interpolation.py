"""Placeholders, in every format's spelling.

Steps and assertions hold `{{NAME}}`, and `{NAME}` for a parameter. Scenarios and their models are respelt that way
when they are read. A command in the settings holds `{task}` and its like, where `{{task}}` is the text itself.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from test_agent.core.credentials import Keyring
from test_agent.core.errors import unknown
from test_agent.core.quoting import LANGUAGES
from test_agent.core.shell_text import HOLE, code_in

NAME = r"[^\W\d][\w-]*"
URL_NAMES, DB_NAMES = ("BASE_URL", "PLAYER_URL"), ("APP_DB", "PLAYER_DB")
CONTAINER_IP = "CONTAINER_IP"
AGENT_NAMES = ("task", "model", "provider", "base_url", "key", "save", "suite", "artifacts", "max_steps", "proxy")
_PLACEHOLDER = rf"\{{\{{(CREDENTIAL:[^{{}}:]+(?::[^{{}}:]+)?|{NAME})\}}\}}|(?<!\{{)\{{({NAME})\}}"
_IN_A_SETTING = r"\{\{([a-z_]+)\}\}|(?<!\$)\{([a-z_]+)\}"


def credentials_in(text: str) -> list[str]:
    return re.findall(r"\{\{CREDENTIAL:([^{}:]+)", text)


class Placeholders(NamedTuple):
    """Without a keyring, the file is only being checked, and a saved value is None."""

    parameters: Mapping[str, str]
    saved: Mapping[str, str | None]
    keyring: Keyring | None = None

    def _value(self, name: str) -> str | None:
        if name.startswith("CREDENTIAL:"):
            _, credential, *field = name.split(":")
            return self.keyring.get(credential).field(field[0] if field else None) if self.keyring else None
        if name in self.saved:
            return self.saved[name]
        if name not in self.parameters:
            raise ValueError(f"has an {unknown('placeholder', name, [*self.parameters, *self.saved])}")
        # A parameter may stand for a credential, or hold the one name that is always there.
        value = self.parameters[name]
        if found := re.fullmatch(r"\{\{(CREDENTIAL:[^{}:]+(?::[^{}:]+)?)\}\}", value):
            return self._value(found[1])
        return with_container_ip(value, self.parameters.get(CONTAINER_IP, ""))

    def fill(self, text: str, language: str = "text", *, unknown_as: str | None = None) -> str | None:
        """None while a value is not known. Raises `ValueError`, and `SetupError` for a missing credential."""
        found: list[str | None] = []

        def hole(match: re.Match[str]) -> str:
            is_variable = language in ("shell", "js") and text.endswith("$", 0, match.start())
            if match[2] and (is_variable or match[2] not in self.parameters):
                return match[0]
            found.append(self._value(match[1] or match[2]))
            return HOLE

        if HOLE in text:
            raise ValueError("contains a NUL")
        holed = re.sub(_PLACEHOLDER, hole, text)
        known = [unknown_as if value is None else value for value in found]
        if None in known:
            return None
        if not known or (holed.strip() == HOLE and language != "text"):
            return known[0] if known else text  # a placeholder that is the whole is meant as written
        return LANGUAGES[language](holed, [str(value) for value in known])


def names_in(text: str) -> list[str]:
    """Of its `{{NAME}}` placeholders."""
    return re.findall(rf"\{{\{{({NAME})\}}\}}", text)


def misspelt_in(text: str, known: Placeholders, language: str) -> Iterator[tuple[str, str]]:
    """What looks like a placeholder and stays text, each with the name that was probably meant."""
    for found in re.finditer(rf"\{{\{{ +({NAME}) *\}}\}}|\{{\{{({NAME}) +\}}\}}|(?<!\{{)\{{({NAME})\}}", text):
        name = found[1] or found[2] or found[3]
        if (name in known.saved and language != "jq") or (name in known.parameters and not found[3]):
            yield found[0], name


def looks_like_a_placeholder(text: str, parameters: Collection[str]) -> bool:
    is_double = re.search(rf"\{{\{{(?:CREDENTIAL:|{NAME}\}}\}})", text)
    return bool(is_double) or any(f"{{{name}}}" in text for name in parameters)


def with_container_ip(text: str, address: str) -> str:
    return text.replace(f"{{{{{CONTAINER_IP}}}}}", address)


def app_placeholders(base_url: str, database: Path | None) -> dict[str, str]:
    names = dict.fromkeys(URL_NAMES, base_url) if base_url else {}
    if database:
        names |= dict.fromkeys(DB_NAMES, str(database))
    return names


def fill_app_names(text: str, given: Mapping[str, str]) -> str:
    """In a scenario, where these may be `{NAME}`, `{{NAME}}`, `$NAME`, `${NAME}` or `${NAME:-default}`.

    A name that is not given becomes its default, if it has one.
    """
    names = "|".join((*URL_NAMES, *DB_NAMES))

    def value(found: re.Match[str]) -> str:
        name = found["a"] or found["b"] or found["c"]
        return given[name] if name in given else found["default"] or found[0]

    shell = rf"\$\{{(?P<a>{names})(?::?-(?P<default>[^}}]{{0,2000}}))?\}}|\$(?P<b>{names})\b"
    return re.sub(rf"{shell}|\{{\{{?(?P<c>{names})\}}\}}?", value, text)


def without_base_url(text: str) -> str:
    """In a scenario, in any spelling and with any default."""
    names = "|".join(URL_NAMES)
    return re.sub(rf"\$(?:{names})\b|\$?\{{\{{?(?:{names})(?::?-[^}}]{{0,2000}})?\}}\}}?", "", text)


def doubled(text: str, names: Collection[str] | None = None) -> str:
    """`{name}` as `{{name}}`: for these names, or else for any."""
    if names is None:
        return re.sub(rf"(?<!\{{)\{{({NAME})\}}", r"{{\1}}", text)
    known = "|".join(map(re.escape, names)) or "(?!)"
    return re.sub(rf"(?<![{{$])\{{({known})\}}", r"{{\1}}", text)


def names_in_setting(text: str) -> list[str]:
    return [name for _, name in re.findall(_IN_A_SETTING, text) if name]


def needs_filling(setting: str) -> bool:
    return re.search(_IN_A_SETTING, setting) is not None


def check_names(settings: Sequence[str], names: Collection[str]) -> None:
    """Raises `ValueError`."""
    if name := next((name for text in settings for name in names_in_setting(text) if name not in names), None):
        raise ValueError(f"has an {unknown('placeholder', name, names)}. Write {{{{{name}}}}} for the text itself")


def check_not_code(command: Sequence[str], foreign: Collection[str]) -> None:
    """Within the code of `sh -c` or its like, the words of a `foreign` placeholder would be run."""
    if name := next((name for code in code_in(command) for name in names_in_setting(code) if name in foreign), None):
        example = f"""["sh", "-c", 'my-program "$1"', "sh", "{{{name}}}"]"""
        raise ValueError(f"puts {{{name}}} into code; pass it as an argument, as in {example}")


def fill_setting(text: str, values: Mapping[str, str]) -> str:
    """In one pass, so that a task with braces stays as it is."""
    return re.sub(_IN_A_SETTING, lambda found: f"{{{found[1]}}}" if found[1] else values[found[2]], text)
