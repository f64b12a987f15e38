"""The JSON in an answer."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from test_agent.matchers.json_answer import json_in


@pytest.mark.parametrize(
    "answer",
    [
        ' {"a": 1}\n',
        '```json\n{"a": 1}\n```',
        '```\r\n{\r\n"a": 1}\r\n```\r\n',
        'Here it is:\n\n```JSON\n{"a": 1}\n```\nAnything else?',
        '~~~\n{"a": 1}\n~~~',
        '```json {"a": 1}```',
    ],
)
def test_it_is_found(answer):
    assert json_in(answer).value == {"a": 1}


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        ("", "is not JSON"),
        ('The result is {"a": 1}', "is not JSON"),
        ("```\n{'a': 1}\n```", "is not JSON"),
        ('```\n{"a": 1}', "is not JSON"),
        ("```\n1\n```\nor\n```\n2\n```", "has 2 code fences"),
    ],
)
def test_it_is_not(answer, error):
    with pytest.raises(ValueError, match=error):
        json_in(answer)


@given(st.lists(st.text(alphabet='`~\n"a\\'), max_size=4))
def test_any_strings_survive_a_fence(value):
    text = json.dumps(value, indent=1)
    assert json_in(text).value == json_in(f"So:\n```json\n{text}\n```").value == value
