"""The schema of each sort of file that people write. It is made on each call, with what plugins have added."""

from test_agent.config import settings
from test_agent.config.schemas.assertions import assertion_schema
from test_agent.config.schemas.builder import Schema, SchemaBuilder, Syntax, when
from test_agent.config.schemas.nodes import node_schema
from test_agent.core.keys import Key
from test_agent.formats.drill.drill_file import DRILL_FILE
from test_agent.formats.drill.suite_file import SUITE_KEYS
from test_agent.formats.task import TASK
from test_agent.gateway.turns import TURNS


def _builder() -> SchemaBuilder:
    return SchemaBuilder({"assertion": assertion_schema, "node": node_schema})


def task_schema() -> Schema:
    builder = _builder()
    task = builder.define("task", lambda: builder.table(TASK, Syntax.YAML))
    several = {"items": {"allOf": [task], "required": ["id"]}}
    return {"description": TASK.help, **when({"type": "array"}, several, task), "definitions": builder.definitions}


def drill_schema() -> Schema:
    builder = _builder()
    return {
        "description": DRILL_FILE.help,
        **builder.table(DRILL_FILE, Syntax.YAML),
        "definitions": builder.definitions,
    }


def drill_suite_schema() -> Schema:
    builder = _builder()
    suite = builder.table(Key("object", "", fields=SUITE_KEYS), Syntax.YAML)
    # Astonish writes a drill's keys into a suite's file too, as empty lists.
    suite["patternProperties"] = {f"^({'|'.join(_drill_only())})$": {"const": []}}
    return {"description": "The set-up that drills share.", **suite, "definitions": builder.definitions}


def _drill_only() -> list[str]:
    return [name for name in DRILL_FILE.fields or () if name not in SUITE_KEYS]


def turns_schema() -> Schema:
    builder = _builder()
    return {**builder.of(TURNS, Syntax.TYPED), "minItems": 1, "definitions": builder.definitions}


def settings_schema() -> Schema:
    builder = _builder()
    whole = Key("object", "The settings of a suite. Every key is optional.", fields=settings.KEYS)
    return _explicitly_open({**builder.of(whole, Syntax.TYPED), "definitions": builder.definitions})


def _explicitly_open(schema: Schema) -> Schema:
    """Tombi allows no further keys unless it is told to, even in a condition. To others this changes nothing."""
    opened = dict(schema)
    for keyword, value in schema.items():
        if keyword in ("properties", "definitions"):
            opened[keyword] = {name: _explicitly_open(part) for name, part in value.items()}
        elif keyword in ("allOf", "anyOf"):
            opened[keyword] = list(map(_explicitly_open, value))
        elif isinstance(value, dict) and keyword != "dependencies":
            opened[keyword] = _explicitly_open(value)
    if schema.keys() & {"required", "properties", "allOf"} or "object" in schema.get("type", ()):
        opened.setdefault("additionalProperties", True)
    return opened
