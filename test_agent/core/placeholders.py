"""Standing in, within a kept file, for what is secret or belongs to one machine."""

import json
import re
from collections.abc import Mapping
from typing import Any

from test_agent.core.redaction import Secrets
from test_agent.core.settings import Settings

_PLACEHOLDER = r"\{\{(?:(?:env|path):[^{}]+|date|image|id-\d+)\}\}"  # the last three are a recording's own


class Placeholders:
    """A secret becomes `{{env:NAME}}`, or `***` if it has no name, and a path becomes `{{path:NAME}}`.

    Of the secrets, only those that the agent holds anyway are ever put back.
    """

    def __init__(self, settings: Settings, paths: Mapping[str, str]) -> None:
        # A local server's key is a word such as "none", which any prompt may hold. The agent never had it.
        known = settings.agent.env
        words = {key for key in settings.model_keys if len(key) < 8 and key not in known.values()}
        named = {name: value for name, value in settings.named_secrets.items() if value not in words}
        self.used: set[str] = set()  # the variables whose value was found
        self._secrets = Secrets(value for value in settings.secrets if value.strip() not in words)
        self._named = [(name, Secrets([value])) for name, value in sorted(named.items(), key=_longest_first)]
        # A folder as short as /app would be found in every page's links.
        self._paths = sorted(((n, path) for n, path in paths.items() if path.count("/") > 1), key=_longest_first)
        self._values = {f"{{{{env:{name}}}}}": known[name] for name in named if name in known}
        self._values |= {f"{{{{path:{name}}}}}": path for name, path in paths.items()}

    def hide(self, text: str) -> str:
        """Placeholders that stand in it already stay as they are."""
        parts = re.split(f"({_PLACEHOLDER})", text) if "{{" in text else [text]
        return "".join([part if at % 2 else self._hide(part) for at, part in enumerate(parts)])

    def _hide(self, text: str) -> str:
        for name, path in self._paths:
            if (
                path in text
                and (hidden := re.sub(rf"{re.escape(path)}(?![\w-])", f"{{{{path:{name}}}}}", text)) != text
            ):
                return self.hide(hidden)
        for name, secret in self._named:
            if (hidden := secret.redact(text, f"{{{{env:{name}}}}}")) != text:
                self.used.add(name)
                return self.hide(hidden)
        return self._secrets.redact(text)

    def hide_in_bytes(self, data: bytes) -> bytes:
        return self.hide(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def restore(self, text: str, *, within_json: bool = False) -> str:
        def value(found: re.Match[str]) -> str:
            restored = self._values.get(found[0], found[0])
            return json.dumps(restored)[1:-1] if within_json else restored

        return re.sub(_PLACEHOLDER, value, text)

    def restore_in_bytes(self, data: bytes) -> bytes:
        if b"{{" not in data:
            return data
        return self.restore(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def restore_in(self, value: Any, key: str = "") -> Any:
        """In a model's reply, where `arguments` is JSON within a string."""
        if isinstance(value, dict):
            return {name: self.restore_in(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.restore_in(item) for item in value]
        return self.restore(value, within_json=key == "arguments") if isinstance(value, str) else value


def _longest_first(pair: tuple[str, str]) -> tuple[int, str]:
    return -len(pair[1]), pair[0]
