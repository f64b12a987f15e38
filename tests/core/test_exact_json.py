import json
import subprocess

import pytest
from harness import require_program
from hypothesis import given
from hypothesis import strategies as st

from test_agent.core import exact_json

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12)


@given(VALUES)
def test_what_is_written_reads_back(value):
    assert json.loads(exact_json.dumps(exact_json.loads(json.dumps(value)))) == value


@given(st.lists(st.text('a"\\,[{', max_size=4), unique=True))
def test_each_key_is_found_on_its_line(keys):
    text = json.dumps({key: key for key in keys}, indent=1)
    find = exact_json.line_finder(text)
    for line, key in reversed(list(enumerate(keys, 2))):
        assert find([key]) == exact_json.line_of(text, [key]) == line


def test_it_writes_what_jq_writes():
    keys = dict.fromkeys(["b", "B", "é", "😀", "\uffee", "", "10", "9"], 1)
    text = json.dumps([keys, [], {}, [[{}]], None, -1.5, "".join(map(chr, range(200))) + "\u2028"])
    jq = subprocess.run([require_program("jq"), "-S", "."], input=text.encode(), capture_output=True, check=True)
    assert exact_json.dumps(exact_json.loads(text)) + "\n" == jq.stdout.decode()


@pytest.mark.parametrize("text", ["9007199254740993", "0.10000000000000000001", "1e400", "1.50", '"\\ud800"'])
def test_nothing_is_rounded(text):
    assert exact_json.dumps(exact_json.loads(text)) == text
