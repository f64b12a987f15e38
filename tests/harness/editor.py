"""Reading a file as an editor's language server does, and checking it against our schemas."""

import json
import re
import tomllib

import yaml
from jsonschema import Draft7Validator

from test_agent.config.schemas.registry import schema_text


class Yaml12(yaml.SafeLoader):
    """With the core schema of YAML 1.2, in which `no` and a date are text, and `0600` and `1e3` are numbers."""

    yaml_implicit_resolvers = {}  # noqa: RUF012

    def construct_mapping(self, node, deep=False):
        """An unquoted {{name}} has a mapping for its key."""
        self.flatten_mapping(node)
        return {str(key.value): self.construct_object(value, deep) for key, value in node.value}


for tag, pattern in {
    "null": "|~|null|Null|NULL",
    "bool": "true|True|TRUE|false|False|FALSE",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?",  # 1.0 is an integer to JSON Schema
    "merge": "<<",
}.items():
    Yaml12.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"), None)


def parse(text, ending):
    if ending == ".toml":
        return json.loads(json.dumps(tomllib.loads(text), default=str))  # a date is text to a schema
    return json.loads(text) if ending == ".json" else yaml.load(text, Yaml12)


def validator(name):
    return Draft7Validator(json.loads(schema_text(name)))


def marks(validator, data):
    """What an editor would underline."""
    return [f"{error.json_path}: {error.message:.200}" for error in validator.iter_errors(data)]
