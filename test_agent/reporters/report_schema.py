"""The JSON Schema of `report.json`, made from the models that read it."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from test_agent.reporters.report_reader import STORED_RUN


class _Draft7(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        """The reader skips the keys of a later release. The schema is of this one, so that it finds a misspelt key."""
        return {"additionalProperties": False, **super().model_schema(schema)}

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        made = super().tuple_schema(schema)
        if "prefixItems" in made:
            made["items"] = made.pop("prefixItems")
        return made

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """pydantic would show a named tuple as an array, and None only says that a key may be absent."""
        if (default := schema.get("default")) is None or hasattr(default, "_fields"):
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def report_schema() -> dict[str, Any]:
    schema = STORED_RUN.json_schema(ref_template="#/definitions/{model}", schema_generator=_Draft7)
    definitions = schema.pop("$defs")
    del schema["title"]
    return {**schema, "definitions": definitions}
