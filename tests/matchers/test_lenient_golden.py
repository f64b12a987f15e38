"""Goldens with unordered lists and tolerances."""

import json
import random
import time
from decimal import Decimal
from itertools import permutations

import pytest
from harness import load
from hypothesis import given
from hypothesis import strategies as st

from test_agent.assertions.golden import golden_of
from test_agent.config.discovery import load_suite
from test_agent.core import exact_json
from test_agent.core.errors import Diagnostics
from test_agent.core.redaction import Secrets
from test_agent.matchers import closest
from test_agent.matchers.golden import Golden, matches_golden, propose
from test_agent.matchers.lenient_difference import lenient_differences
from test_agent.matchers.tolerance import read_tolerances
from test_agent.matchers.volatile import read_paths

TOP = {"unordered": ["."]}
PRICES = {**TOP, "tolerance": {".[].p": 0.1}}


def exact(value):
    return exact_json.loads(json.dumps(value))


@pytest.fixture
def stored(tmp_path):
    def stored(value, volatile=(), unordered=(), tolerance=None):
        (path := tmp_path / "a.json").write_text(json.dumps(value))
        paths = (read_paths(list(each)) for each in (volatile, unordered))
        return Golden(path, "golden/a.json", *paths, read_tolerances(tolerance or {}))

    return stored


def faults(result, golden):
    check = matches_golden(exact(result), golden, Secrets(), "update")
    assert check.verdict.passed == (not check.evidence)
    return [" ".join(line.split()) for line in check.evidence if not line.startswith("If this is intended")]


def mug(number, **more):
    return {"id": number, "name": f"Mug {number}", "p": number, "colour": "blue", **more}


@pytest.mark.parametrize(
    ("old", "new", "options", "lines"),
    [
        ([1, 2, 2], [2, 1.0, 2], TOP, []),
        ([1, 2, 2], [2, 1, 1], TOP, [".[2] 2 → 1"]),
        ([1, 0], [0, True], TOP, [".[1] 1 → true"]),
        (["a", "b", "c"], ["c"], TOP, ['.[0] removed: "a"', '.[1] removed: "b"']),
        ([[1, 2], [3]], [[3], [2, 1]], TOP, [".[1][0] 1 → 2", ".[1][1] 2 → 1"]),
        ([[1, 2], [3]], [[3], [2, 1]], {"unordered": [".", ".[]"]}, []),
        ({"a": [1, 2], "b": [1, 2]}, {"a": [2, 1], "b": [1, 2, 3]}, {"unordered": [".a"]}, [".b[2] added: 3"]),
        ({"p": 0.3}, {"p": 0.4}, {"tolerance": {".p": 0.1}}, []),
        ({"p": 0.3}, {"p": 0.41}, {"tolerance": {".p": 0.1}}, [".p 0.3 → 0.41"]),
        ({"p": 1}, {"p": True}, {"tolerance": {".p": 5}}, [".p 1 → true"]),
        ([1, 1], [2, 2], {"tolerance": {".[0]": 0, ".[]": 1}}, [".[0] 1 → 2"]),
        ([{"p": 1.0}, {"p": 1.1}], [{"p": 1.1}, {"p": 1.2}], PRICES, []),
        ([{"p": None}, {"p": 1}], [{"p": 1.1}, {"p": None}], PRICES, []),
        (
            [mug(1, at="a"), mug(2, at="b")],
            [mug(2, at="c", p=2.1), mug(1, at="d")],
            {**PRICES, "volatile": [".[].at"]},
            [],
        ),
        ([mug(1), mug(2)], [mug(2, p=3), mug(1, p=1.1)], PRICES, [".[0].p 2 → 3"]),
        (
            [{"n": "a", "p": 1}, {"n": "b", "p": 2}],
            [{"n": "c", "p": 9}, {"n": "a", "p": 1.1}, {"n": "b", "p": 2.1}],
            {"tolerance": {".[].p": 0.1}},
            ['.[0] added: {"n": "c", "p": 9}'],
        ),
        (
            [mug(1), mug(2, __k=1), mug(3), mug(4)],
            [{"ad": 1}, mug(4), mug(2, __k=2), mug(1, name="Cup", p=1.1)],
            PRICES,
            [
                ".[2].__k 1 → 2",
                '.[3].name "Mug 1" → "Cup"',
                f".[2] removed: {json.dumps(mug(3))}",
                '.[0] added: {"ad": 1}',
            ],
        ),
        ({"a": [1]}, {"a": [1]}, {"unordered": [".b"]}, [".b is listed as unordered, and is not in the result"]),
        ([1], [1], {"unordered": [".[]"]}, [".[] is listed as unordered, and the result has no list there"]),
        ([{"p": 1}, {}], [{"p": 1}, {}], PRICES, [".[1].p is listed under tolerance, and is not in the result"]),
        ([{"p": "1"}], [{"p": "1"}], PRICES, [".[].p is listed under tolerance, and the result has no number there"]),
        ([1], [1], {**TOP, "volatile": [".[0]"]}, [".[0] depends on the order of .; write [] in place of the index"]),
    ],
)
def test_a_result_against_its_golden(stored, old, new, options, lines):
    assert faults(new, stored(old, **options)) == lines


def test_an_update_is_proposed_only_for_what_would_fail(stored):
    golden = stored([mug(1), mug(2)], **PRICES)
    assert propose([exact([mug(2, p=2.1), mug(1)])], golden, Secrets()) is None
    change = propose([exact([mug(2, p=3), mug(1)]), exact([mug(1), mug(2, p=3.1)])], golden, Secrets())
    assert (change.diff, change.doubts) == ([".[0].p   2 → 3"], [])
    assert "is listed as unordered" in propose([[1]], stored([1], unordered=[".a"]), Secrets()).doubts[0]


def equal_in_some_order(old, new, equal):
    return len(old) == len(new) and any(all(map(equal, old, order)) for order in permutations(new))


def close(one, other):
    return all(abs(a - b) <= 1 for a, b in zip(one, other, strict=True))


def is_equal(old, new, unordered, tolerance):
    return not list(lenient_differences(old, new, read_paths(unordered), read_tolerances({tolerance: 1})))


def nudged(value, chance):
    """Shuffled, with numbers that are mostly within 1."""
    if not isinstance(value, list):
        return value + chance.choice([-1, -1, 0, 1, 1] * 3 + [2])
    items = [nudged(item, chance) for item in value]
    return chance.sample(items, len(items)) if isinstance(value[0], list) else items


def points(width, most):
    return st.lists(st.lists(st.integers(-2, 2), min_size=width, max_size=width), min_size=1, max_size=most)


@given(st.integers(1, 4).flatmap(lambda width: points(width, 6)), st.integers())
def test_items_are_paired_if_any_order_makes_them_equal(old, seed):
    new = nudged(old, random.Random(seed))
    assert is_equal(old, new, ["."], ".[][]") == equal_in_some_order(old, new, close)


@given(st.lists(points(2, 2), min_size=1, max_size=4), st.integers())
def test_the_same_holds_for_an_unordered_list_within_another(old, seed):
    new = nudged(old, random.Random(seed))
    wanted = equal_in_some_order(old, new, lambda one, other: equal_in_some_order(one, other, close))
    assert is_equal(old, new, [".", ".[]"], ".[][][]") == wanted


def test_inner_items_keep_their_own_numbers():
    assert not is_equal([[[0, 0], [5, 5]]], [[[0, 5], [5, 0]]], [".", ".[]"], ".[][][]")


def test_twenty_thousand_items_without_ids_are_paired_quickly():
    chance = random.Random(1)
    old = [[Decimal(chance.randrange(3000)) / 10 for _ in "xy"] for _ in range(20_000)]
    new = [[number + Decimal(chance.randint(-10, 10)) / 10 for number in point] for point in old]
    chance.shuffle(new)
    started = time.process_time()
    assert is_equal(old, new, ["."], ".[][]")
    assert time.process_time() - started < 30  # to try each with each takes many minutes


def test_deepdiff_gets_only_a_few_leftovers(stored, monkeypatch):
    sizes = []
    monkeypatch.setattr(closest, "closest_pairs", lambda old, new: sizes.append(len(old) * len(new)) or {})
    old, new = ([[mug(n, colour=colour) for n in range(30)]] * 50 for colour in ("red", "green"))
    assert faults(new, stored(old, unordered=[".[]"]))[-1] == "… and 2,980 more"
    assert 0 < sum(sizes) < 1000


SETTINGS = '[case."*"]\nunordered = ["."]\ntolerance = { ".[].p" = 0.1 }\n'


def test_the_settings_reach_the_goldens_of_replays_and_probes(folder):
    folder.replay("a", "return 1", "[1]")
    folder.write("scripts/b.spec.ts", "test('b', () => {})")
    folder.write("golden/b.json", "[1]")
    folder.settings(SETTINGS)
    load(folder).expect_no_errors()
    cases = load_suite(folder.root, {}, Diagnostics()).cases
    goldens = [golden_of(spec) for case in cases for spec in case.assertions if spec.type == "golden"]
    assert [(each.unordered, each.tolerance) for each in goldens] == [(((),), {(None, "p"): Decimal("0.1")})] * 2


def test_a_replay_passes_in_another_order_and_needs_no_update(suite):
    suite.replay("a", "return [{p: 2.05}, {p: 1}]", '[{"p": 1}, {"p": 2}]')
    suite.settings(SETTINGS)
    suite.run().expect(0, "PASS: replay/a")
    suite.run("update-golden", "--dry-run").expect(0, "UNCHANGED")
