"""Standing in, within a kept file, for what is secret or belongs to one machine."""

import json
import re
from collections.abc import Mapping
from typing import Any

from test_agent.core.exact_json import map_numbers, map_strings
from test_agent.core.redaction import SHORTEST, Secrets
from test_agent.core.settings import Settings

PLACEHOLDER = r"\{\{(?:(?:env|path):[^{}]+|date|image|id-\d+)\}\}"  # the last three are a recording's own
_SHORTEST_CUT = 12  # "the full post..." does not hold the start of the password "postgres"
_NUMBER = "{{number}}"  # starts a text that stands for a JSON number
_OF_A_TOOL = ("args", "arguments", "input", "action", "functionResponse", "function_response", "result")


class Sanitizer:
    """A secret becomes `{{env:NAME}}`, or `***` if it has no name, and a path becomes `{{path:NAME}}`.

    Of the secrets, only those that the agent holds anyway are ever put back: in its variables, or in what it has sent.
    `format` is that of the recording, if there is one. Without one, and in format 1, a stored credential is `***`.
    """

    def __init__(self, settings: Settings, paths: Mapping[str, str], *, format: int | None = None) -> None:
        # A local server's key is a word such as "none", which any prompt may hold. The agent never had it.
        known = settings.agent.env
        words = {key for key in settings.model_keys if len(key) < 8 and key not in known.values()}
        named = {name: value for name, value in settings.named_secrets.items() if value not in words}
        if format and format > 1:
            named |= {name: value for name, value in _credentials(settings).items() if value not in named.values()}
        self._sendable: dict[str, dict[str, str]] = {}  # for each variable, its placeholders: a credential has several
        for name, value in named.items():
            if value not in settings.model_keys:
                self._sendable.setdefault(name.partition(".")[0], {})[f"{{{{env:{name}}}}}"] = value
        self._cut = SHORTEST if format == 1 else _SHORTEST_CUT
        self.common_words = {word for each in settings.credentials.values() for word in each.common_words()}
        self.used: set[str] = set()  # the variables whose value was found
        self._secrets = Secrets(value for value in settings.secrets if value.strip() not in words)
        self._named = [(name, Secrets([value])) for name, value in sorted(named.items(), key=_longest_first)]
        # A folder as short as /app would be found in every page's links.
        self._paths = sorted(((n, path) for n, path in paths.items() if path.count("/") > 1), key=_longest_first)
        self._values = {f"{{{{env:{name}}}}}": known[name] for name in named if name in known}
        self._values |= {f"{{{{path:{name}}}}}": path for name, path in paths.items()}

    def hide(self, text: str) -> str:
        """Placeholders that stand in it already stay as they are."""
        parts = re.split(f"({PLACEHOLDER})", text) if "{{" in text else [text]
        return "".join([part if at % 2 else self._hide(part) for at, part in enumerate(parts)])

    def _hide(self, text: str) -> str:
        for name, path in self._paths:
            if (
                path in text
                and (hidden := re.sub(rf"{re.escape(path)}(?![\w-])", f"{{{{path:{name}}}}}", text)) != text
            ):
                return self.hide(hidden)
        for name, secret in self._named:
            if (hidden := secret.redact(text, f"{{{{env:{name}}}}}", cut=self._cut, parts=False)) != text:
                self.used.add(name)
                self._values = self._sendable.get(name.partition(".")[0], {}) | self._values
                return self.hide(hidden)
        return self._secrets.redact(text, cut=self._cut)

    def hide_in(self, value: Any) -> Any:
        return map_strings(self.hide_numbers(value), self.hide)

    def hide_in_reply(self, value: Any) -> Any:
        """So that `restore_in` gives a number back as one."""
        return map_strings(self.hide_numbers(value, _NUMBER), self.hide)

    def hide_numbers(self, value: Any, mark: str = "") -> Any:
        """In a tool's arguments and results only: elsewhere a limit or a count may equal a PIN by chance."""

        def hide(number: str) -> str:
            return number if (hidden := self.hide(number)) == number else mark + hidden

        return map_numbers(value, hide, _OF_A_TOOL)

    def hide_in_bytes(self, data: bytes) -> bytes:
        return self.hide(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def restore(self, text: str, *, within_json: bool = False) -> str:
        def value(found: re.Match[str]) -> str:
            restored = self._values.get(found[0], found[0])
            return json.dumps(restored)[1:-1] if within_json else restored

        return re.sub(PLACEHOLDER, value, text)

    def restore_in_bytes(self, data: bytes) -> bytes:
        if b"{{" not in data:
            return data
        return self.restore(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def restore_in(self, value: Any, *, within_json: bool = False) -> Any:
        """In a model's reply, where a string may hold JSON, as a call's arguments do."""
        if isinstance(value, dict):
            return {
                self.restore(key): self.restore_in(item, within_json=key == "arguments") for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.restore_in(item) for item in value]
        if not isinstance(value, str) or "{{" not in value:
            return value
        text = self.restore(value.removeprefix(_NUMBER), within_json=within_json or is_json(value))
        is_number = value.startswith(_NUMBER) and re.fullmatch(r"-?(?:0|[1-9]\d{0,99})(?:\.\d+)?", text)
        return json.loads(text) if is_number else text


def is_json(text: str) -> bool:
    """Whether it is an object or a list, in which a placeholder may stand for a number."""
    try:
        return isinstance(json.loads(re.sub(PLACEHOLDER, "0", text)), dict | list)
    except (ValueError, RecursionError):
        return False


def _credentials(settings: Settings) -> dict[str, str]:
    """Each by its variable, and each secret field as `VARIABLE.field`."""
    named = {}
    for variable, credential in settings.credentials.items():
        named[variable] = credential.text
        secret = ((name, value) for name, value in credential.fields.items() if value in settings.secrets)
        named |= {f"{variable}.{re.sub('[{}]', '_', name)}": value for name, value in secret}
    return named


def _longest_first(pair: tuple[str, str]) -> tuple[int, str]:
    return -len(pair[1]), pair[0]
