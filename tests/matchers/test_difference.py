import json

from hypothesis import given
from hypothesis import strategies as st

from test_agent.core.redaction import Secrets
from test_agent.matchers import json_path
from test_agent.matchers.difference import ABSENT, differences, explain, same
from test_agent.matchers.json_result import find_result

SCALARS = st.sampled_from([None, True, False, 0, 1, "", "1", "]", '"{'])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from("ab"), inner), max_leaves=6
)


@given(VALUES, VALUES)
def test_values_are_the_same_exactly_when_their_json_is(old, new):
    equal = json.dumps(old, sort_keys=True) == json.dumps(new, sort_keys=True)
    assert same(old, new) == equal
    assert (not list(differences(old, new))) == equal


@given(st.lists(st.integers(0, 4)), st.lists(st.integers(0, 4)))
def test_the_differences_turn_the_old_list_into_the_new(old, new):
    found = list(differences(old, new))
    removed = [each.path[0] for each in found if each.new is ABSENT]
    patched = [item for index, item in enumerate(old) if index not in removed]
    for (index,), was, now in (each for each in found if each.new is not ABSENT):
        if was is not ABSENT:
            assert patched.pop(index) == was
        patched.insert(index, now)
    assert patched == new


@given(st.lists(VALUES), VALUES, st.integers(0, 20))
def test_one_insertion_is_one_difference(items, item, index):
    assert [each.old for each in differences(items, [*items[:index], item, *items[index:]])] == [ABSENT]


def test_a_change_deep_in_a_long_string_is_in_view():
    [line] = explain(["a" * 5000 + "old" + "z" * 5000], ["a" * 5000 + "new" + "z" * 5000], Secrets(), 20)
    assert "aoldz" in line and "anewz" in line and len(line) < 400


def test_many_differences_are_counted():
    assert explain(list(range(30)), list(range(100, 130)), Secrets(), 20)[20:] == ["… and 10 more"]


@given(st.lists(st.none() | st.integers(0, 9) | st.text()).map(tuple))
def test_a_path_that_is_shown_can_be_typed(path):
    assert json_path.parse(json_path.show(path)) == path


@given(st.text(alphabet='[]{}"\\1,a \n'), VALUES, st.sampled_from([None, 0, 2]))
def test_no_log_hides_the_result(log, value, indent):
    assert same(find_result(f"{log}\n{json.dumps(value, indent=indent)}\n").value, value)
