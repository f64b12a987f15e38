"""Every schema, and its text."""

import json
from collections.abc import Callable
from typing import Any

from test_agent.core.lazy import Lazy

SCHEMAS: dict[str, Callable[[], dict[str, Any]]] = {
    "task": Lazy("config.schemas.files:task_schema"),
    "drill": Lazy("config.schemas.files:drill_schema"),
    "drill-suite": Lazy("config.schemas.files:drill_suite_schema"),
    "turns": Lazy("config.schemas.files:turns_schema"),
    "settings": Lazy("config.schemas.files:settings_schema"),
    "report": Lazy("reporters.report_schema:report_schema"),
}
_DRAFT = "http://json-schema.org/draft-07/schema#"  # the newest that all the language servers know
_WIDTH = 200


def schema_text(name: str) -> str:
    return _laid_out({"$schema": _DRAFT, "title": f"test-agent {name}", **SCHEMAS[name]()}, "\n") + "\n"


def _laid_out(value: Any, indent: str) -> str:
    """Short parts stay on one line, since people commit these files."""
    text, inner = json.dumps(value), indent + "  "
    if len(text) <= _WIDTH or not isinstance(value, dict | list):
        return text
    if isinstance(value, list):
        return "[" + ",".join(inner + _laid_out(item, inner) for item in value) + indent + "]"
    entries = (f"{inner}{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in value.items())
    return "{" + ",".join(entries) + indent + "}"
