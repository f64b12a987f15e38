"""Writing tool calls down as a drill, with a suite for it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from test_agent.core import yaml_file
from test_agent.core.errors import SetupError
from test_agent.core.exact_json import map_strings
from test_agent.core.file_names import namesakes, portable
from test_agent.core.files import write_file
from test_agent.core.interpolation import looks_like_a_placeholder
from test_agent.core.redaction import Secrets
from test_agent.core.settings import Settings
from test_agent.formats.drill.loader import drill_suites
from test_agent.formats.registry import DRILL
from test_agent.tools.addresses import relative, same_origin

_ADVICE = """\
# A draft. It runs once a node has an assertion, such as:
#   assert: { type: element_exists, expected: Welcome }
"""


def drills_named(root: Path, name: str) -> Iterator[str]:
    """The files that a new `drills/NAME.yaml` would clash with, as a file or by its id."""
    for folder in reversed(DRILL.folders):
        for ending in DRILL.endings:
            yield from namesakes(root, f"{folder}/{name}{ending}")


class Draft:
    """It joins the suite whose `base_url` has the origin of `url`, or else brings one."""

    def __init__(self, settings: Settings, name: str, url: str) -> None:
        self._settings, self._url = settings, url
        self.path = settings.root / "drills" / f"{name}.yaml"
        suites = drill_suites(settings)
        fitting = [each for each in suites if each.set_up.base_url and same_origin(each.set_up.base_url, url)]
        self._suite = min(fitting, key=lambda suite: "tutorial" in suite.name, default=None)
        self.suite_path = None if self._suite else self.path.with_name(f"{name}-suite.yaml")
        for stem in (name, f"{name}-suite") if self.suite_path else (name,):
            if taken := next(drills_named(settings.root, stem), None):
                raise SetupError(f"{taken} exists already; choose another --name")
        if portable(self.path.name) != self.path.name:
            raise SetupError(f"{self.path.name} is not a legal file name on every system; choose another --name")

    def write(self, calls: Sequence[Mapping[str, Any]], passwords: Mapping[str, str]) -> None:
        parts = urlsplit(self._url)
        base = (self._suite and self._suite.set_up.base_url) or f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        parameters = {name: f"{{{{CREDENTIAL:{name}}}}}" for name in passwords}
        secrets = Secrets(self._settings.secrets)

        def as_text(text: str) -> str:
            if text[2:-2] in passwords and text == f"{{{{{text[2:-2]}}}}}":
                return text
            # What looks like a placeholder, and was typed as text, has to come from a parameter.
            if looks_like_a_placeholder(text, parameters):
                parameters[name := f"text_{len(parameters) + 1}"] = secrets.redact(text)
                return f"{{{{{name}}}}}"
            for name, password in passwords.items():
                text = Secrets([password]).redact(text, f"{{{{{name}}}}}")
            return secrets.redact(text)

        nodes = [{**call, "url": relative(call["url"], base)} if "url" in call else call for call in calls]
        nodes = [
            {key: value if key == "tool" else map_strings(value, as_text) for key, value in n.items()} for n in nodes
        ]
        drill = {
            "type": "drill",
            "suite": self._suite.name if self._suite else f"{self.path.stem}-suite",
            **({"parameters": [parameters]} if parameters else {}),
            "nodes": named(nodes),
        }
        if self.suite_path:
            write_file(
                self.suite_path,
                yaml_file.dumps({"type": "drill_suite", "suite_config": {"base_url": base}}),
                durable=True,
            )
        write_file(self.path, _ADVICE + yaml_file.dumps(drill), durable=True)


def named(calls: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """As nodes."""
    nodes, seen = [], Counter[str]()
    for call in calls:
        about = str(next((call[key] for key in ("selector", "url", "key") if key in call), ""))
        words = re.findall(r"[^\W_]+", (re.findall(r'"([^"]*)"', about) or [about])[-1].lower())
        name = "_".join([call["tool"].removeprefix("browser_"), *words[-3:]])[:50]
        seen[name] += 1
        nodes.append({"name": name if seen[name] == 1 else f"{name}-{seen[name]}", "type": "tool", "args": dict(call)})
    return nodes
