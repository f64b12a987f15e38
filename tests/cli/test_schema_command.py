"""`schema`, and what `init` says of the schemas."""

import json

import pytest
from harness import REPOSITORY, editor
from jsonschema import Draft7Validator

from test_agent.config.scaffold import SCHEMA_FOLDER


def test_the_command_prints_only_the_schema_even_if_the_settings_are_broken(suite):
    suite.write("test-agent.toml", "[agent]\nmodle = 'a'\nenv = { MY_PASSWORD = 'description' }")
    ran = suite.run("schema", "settings").expect(0, "test-agent.toml:2: unknown key 'modle'")
    assert json.loads(ran.out)["description"].startswith("The settings of a suite.")  # a word that is a secret too
    suite.run("schema", "task", "--suite", "gone").expect(2, "is not a folder")


def test_init_says_how_to_refresh_a_schema(suite):
    suite.write(f"{SCHEMA_FOLDER}/task.json", "{}")
    ran = suite.run("init").expect(0, f"Refresh it with: test-agent schema task > {SCHEMA_FOLDER}/task.json")
    assert ran.err.count("out of date") == 1


@pytest.mark.parametrize(("name", "file"), [("task", "cases/account.yaml"), ("drill", "drills/invoice.yaml")])
def test_the_example_plugins_files_are_valid_by_the_schemas_of_their_suite(suite, name, file):
    example = REPOSITORY / "examples/plugin"
    ran = suite.run("schema", name, "--suite", str(example / "suite"), env={"PYTHONPATH": str(example)}).expect(0)
    validator, text = Draft7Validator(json.loads(ran.out)), (example / "suite" / file).read_text()
    assert editor.marks(validator, editor.parse(text, ".yaml")) == []
    assert "'ibna' was unexpected" in editor.marks(validator, editor.parse(text.replace("iban", "ibna"), ".yaml"))[0]
