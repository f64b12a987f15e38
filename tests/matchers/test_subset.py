"""Fields among those that were sent."""

from decimal import Decimal
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from test_agent.matchers.difference import ABSENT
from test_agent.matchers.subset import mismatches


@pytest.mark.parametrize(
    ("wanted", "found", "is_among"),
    [
        (2, "2", True),
        ("2", 2, True),
        (2, Decimal("2.0"), True),
        (19.5, "19.50", True),
        ("007", "7", False),
        (2, "20", False),
        (10**30 + 1, str(10**30), False),
        (True, "true", True),
        (True, 1, False),
        (0, False, False),
        (None, None, True),
        ("", None, False),
        ("Mug", "mug", False),
        ("a\nb", "a\r\nb", True),
        ("a", ["b", "a"], True),
        (["a"], "a", True),
        (["a", "a"], ["a", "b"], False),
        (["a", "b"], ["b", "c", "a"], True),
        ([], ["a"], False),
        ({"id": 1}, {"id": 1, "more": 2}, True),
        ({"id": 1}, "1", False),
        ("1", {"id": 1}, False),
        ([{"id": 1}, {"id": 1, "qty": 2}], [{"id": 1, "qty": 2}, {"id": 1, "qty": 3}], True),
        ([{"id": 1, "qty": 3}], [{"id": 1, "qty": 2}, {"id": 2, "qty": 3}], False),
    ],
)
def test_a_field(wanted, found, is_among):
    assert (not list(mismatches({"field": wanted}, {"field": found, "other": 1}))) is is_among


def test_each_mismatch_has_its_path():
    found = mismatches({"a": {"b": 1, "c": None}, "d": 3}, {"a": {"b": 2}, "d": "3"}, ("body",))
    assert list(found) == [(("body", "a", "b"), 1, 2), (("body", "a", "c"), None, ABSENT)]


ITEMS = st.lists(st.dictionaries(st.sampled_from("ab"), st.integers(0, 1)), min_size=1, max_size=4)


@given(ITEMS, ITEMS)
def test_a_list_is_among_another_if_any_pairing_fits(wanted, found):
    pairings = (zip(wanted, each, strict=True) for each in permutations(found, len(wanted)))
    fits = any(all(one.items() <= other.items() for one, other in pairs) for pairs in pairings)
    assert (not list(mismatches(wanted, found))) is fits
