"""A result against its golden."""

import json

import pytest

from test_agent.core.redaction import Secrets
from test_agent.core.results import Verdict
from test_agent.matchers.golden import Golden, matches_golden
from test_agent.matchers.json_result import find_result
from test_agent.matchers.volatile import read_paths

AGES = '[{"age": "1h", "n": 1}, {"age": "1h", "n": 2}]'


@pytest.fixture
def compare(tmp_path):
    def compare(output, golden, volatile=()):
        (path := tmp_path / "a.json").write_text(golden)
        stored = Golden(path, "golden/a.json", read_paths(list(volatile)))
        return matches_golden(find_result(output).value, stored, Secrets(), "update-golden")

    return compare


def assert_fails(check, evidence):
    assert check.verdict is Verdict.FAIL and evidence in "\n".join(check.evidence), check


@pytest.mark.parametrize(
    ("output", "golden", "evidence"),
    [
        ("[0.1]", "[0.10000000000000000001]", "0.10000000000000000001 → 0.1"),
        ("[1]", "[true]", "true → 1"),
        ('{"a": false}', '{"a": 0}', "0 → false"),
        ("[2, 1]", "[1, 2]", "1 → 2"),
        ("{}", '{"a b": null}', '.["a b"]   removed: null'),
        ('["a\u00a0b"]', '["a b"]', '"a b" → "a\\u00a0b"'),
    ],
)
def test_a_wrong_result_fails(compare, output, golden, evidence):
    assert_fails(compare(output, golden), evidence)


def test_one_insertion_into_a_long_array_is_one_difference(compare):
    items = [{"id": i, "name": f"n{i}"} for i in range(-1, 20000)]
    check = compare(json.dumps(items), json.dumps(items[1:]))
    assert check.verdict is Verdict.FAIL and check.evidence[:-1] == ('.[0]   added: {"id": -1, "name": "n-1"}',)


def test_volatile_values_may_vary(compare):
    assert compare('[{"age": "9h", "n": 1}, {"age": "2h", "n": 2}]', AGES, [".[].age"]).verdict is Verdict.PASS


@pytest.mark.parametrize(
    ("output", "evidence"),
    [
        ('[{"age": "9h", "n": 1}, {"age": "2h", "n": 3}]', ".[1].n   2 → 3"),
        ('[{"age": "9h", "n": 1}, {"age": null, "n": 2}]', ".[1].age   (any string) → (any null)"),
        ('[{"age": "9h", "n": 1}, {"n": 2}]', ".[1].age   removed"),
    ],
)
def test_volatile_values_keep_their_place_and_type(compare, output, evidence):
    assert_fails(compare(output, AGES, [".[].age"]), evidence)


def test_a_volatile_path_that_is_nowhere_fails(compare):
    assert_fails(compare('[{"age": 1}]', '[{"age": 1}]', [".[].aeg"]), ".[0].aeg is listed as volatile")
