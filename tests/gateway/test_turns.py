"""Reading a turn script."""

import pytest

from test_agent.core.errors import SetupError
from test_agent.gateway.turns import read_turns


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[\n{"text": "a"},\nnope]', "3: is not valid JSON"),
        ("{}", "1: a turn script is an array"),
        ('[{"text": "a"},\n{"txet": "b"}]', "2: unknown key 'txet'; did you mean 'text'?"),
        ('[{"text": "a"},\n{}]', "2: a turn needs text, a tool or calls"),
        ('[{"text":\n{"$extract": "("}}]', "2: $extract has a bad regex"),
        ('[{"text": {"$extract": "a", "group": 1}}]', "1: 'a' has no group 1"),
        ('[{"text": {"$file": "gone.js"}}]', "1: $file 'gone.js' cannot be read"),
        ('[{"tool": "goto", "args": []}]', "1: a call needs a tool's name, and args as an object"),
        ('[{"text": "a", "times": 1}]', "1: times needs a status"),
    ],
)
def test_a_bad_turn_script(tmp_path, text, message):
    (path := tmp_path / "turns.json").write_text(text)
    with pytest.raises(SetupError) as caught:
        read_turns(path)
    assert f"turns.json:{message}" in caught.value.problems[0].shown(tmp_path)
