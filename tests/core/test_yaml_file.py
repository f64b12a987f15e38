import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from test_agent.core import yaml_file
from test_agent.core.errors import Diagnostics, SetupError


def parse(text):
    return yaml_file.parse(text, Path("a.yaml"), Diagnostics())


def test_every_scalar_is_the_text_that_was_written():
    value, _ = parse("a: [0, no, 0600, 1.10, null, 12:30, 2026-01-02, ~]\non:\nb: {{x}}\nc: {y}\nd: ''")
    texts = ["0", "no", "0600", "1.10", "null", "12:30", "2026-01-02", "~"]
    assert value == {"a": texts, "on": None, "b": "{{x}}", "c": "{y}", "d": ""}


def test_json_types_come_back_where_they_are_wanted():
    value, _ = parse("[1, '1', true, no, null, 0600, -2.5]")
    assert json.dumps(yaml_file.as_json(value)) == '[1, "1", true, "no", null, "0600", -2.5]'


def test_aliases_merge_and_keep_their_lines():
    value, document = parse("base: &b {x: 1, y: 2}\nlist:\n  - <<: *b\n    y: 3\n---\n")
    assert value["list"] == [{"x": "1", "y": "3"}]
    assert [document.line_of(keys) for keys in (("list", 0, "y"), ("list", 0, "x"), ("list", 0, "z"))] == [4, 1, 3]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "line", "what"),
    [
        ("a: 1\nb: 2\na: 3", 3, "duplicate key 'a'"),
        ("a:\n\tb: 1", 2, "spaces, not tabs"),
        ("a:\n\u00a0\u00a0b: 1", 2, "no-break space"),
        ("a: 1\nb: x: y", 2, "put the value in quotes"),
        ("a: 1\nb: {{base}}/x", 2, "put the value in quotes"),
        ('a: 1\nb: "open\nc: 2\n', 2, "quoted scalar"),
        ('a: "\\d+"', 1, "single quotes"),
        ("a: 1\nb: ! grep x", 2, "as a tag"),
        ("a: !!python/object/apply:os.getcwd []", 1, "as a tag"),
        ("a: *b", 1, "refers to no anchor"),
        ("a: &a [*a]", 1, "refers to no anchor"),
        ("a: 1\n---\nb: 2", 2, "second YAML document"),
        ("a: 1\nb: \x07", 2, "control character"),
        ('a: "\\0"', 1, "NUL"),
        ("a: " + "[" * 100_000, 1, "nested deeper"),
        (BOMB, 21, "aliases expanded"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_refused_and_where(text, line, what):
    with pytest.raises(SetupError) as raised:
        parse(text)
    assert (raised.value.problems[0].line, what in str(raised.value)) == (line, True), str(raised.value)


TEXTS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))


@given(st.recursive(TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=10))
def test_what_is_written_is_read_back(value):
    text = yaml_file.dumps({"top": value})
    assert parse(text)[0] == yaml.safe_load(text) == {"top": value}
