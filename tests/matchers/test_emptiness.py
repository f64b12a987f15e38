import pytest

from test_agent.matchers.emptiness import count_of_none, empty_collection
from test_agent.matchers.json_result import last_json

EMPTY = [[], {}, None, [{}], [{"title": ""}], {"items": [], "source": "hn"}, {"city": "Oslo", "hotels": []}]
EMPTY += [{"ok": True, "data": {"rows": []}}, {"columns": ["a"], "rows": []}, {"data": None, "errors": ["x"]}]
FULL = [[0], 0, False, "text", {"name": "Ada", "tags": []}, {"items": [1], "errors": []}, {"new": [], "old": [1]}]
FULL += [[{"name": "Ada", "boats": []}], {"items": [1], "filters": []}, {"price": 0, "note": "free"}]


@pytest.mark.parametrize("value", EMPTY + FULL, ids=str)
def test_an_empty_collection(value):
    assert bool(empty_collection(value)) == any(value is each for each in EMPTY)


@pytest.mark.parametrize(
    ("value", "where"),
    [
        ({"count": 0, "page": 1}, ".count"),
        ({"meta": {"totalResults": "0"}}, ".meta.totalResults"),
        ({"items": [1], "error_count": 0}, None),
        ({"count": 10, "errors": {"count": 0}}, None),
        ({"post": {"likes": {"count": 0}}}, None),
        ([{"count": 0, "name": "a"}], None),
        ({"found": False}, None),
    ],
    ids=str,
)
def test_a_count_of_none(value, where):
    assert count_of_none(value) == where


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ("log\n[]\n", []),
        ("Rows: []\n", []),
        ('{\n  "a": [\n1]}\ndone', {"a": [1]}),
        ("[]\n3", []),
        ("[1] of 2", None),
        ("[1]\nerror: null\ncount: 0\n[info] done\n[12:00] bye\n[ OK ] gone", [1]),
        ("[1]\ntook: { ms: 12 }", [1]),
        ("[1]\n[12/25/2026, 9:00:00 PM] done\n[12:00:01,123] done\n[2] closing\n[done]", [1]),
        ("Rows: [1]\n1\nResults: 1\nnext page: null\nTiming: {\n  ms: 12,\n  proxy: null\n}", [1]),
        ("null\n[1]\ndone", [1]),
        pytest.param("[1]\n" * 6000 + "[]\ndone", [], id="a long log"),
    ],
)
def test_the_last_json_among_a_log(output, value):
    assert getattr(last_json(output), "value", None) == value


BAD = ["null", "undefined", "NaN", '""', "0", "false", "Tides: null", "{ items: [] }", '{"items": [', "[object Object]"]
BAD += ["Result: { items: [] }", "Result null", "[probe] result: []", "[ undefined ]", "Promise { 1 }", "Map(0) {}"]
BAD += ["✅ Result: null", "result = null", "Result: 0", "  null", "next departure: null", "Items []", "[] (0 rows)"]
BAD += ["Result:null", "\x1b[1mnull\x1b[22m", "Tides: {\n  port: 'Bergen',\n  items: []\n}", "Tides: [ undefined ]"]


@pytest.mark.parametrize("log", ['{"port": "Bergen"}', 'query: {"port": "Bergen"}'])
@pytest.mark.parametrize("ending", ["", "\n", "\ndone\n"])
@pytest.mark.parametrize("result", BAD)
def test_what_was_logged_before_a_bad_result_is_not_taken_for_it(log, result, ending):
    assert getattr(last_json(f"{log}\n{result}{ending}"), "value", None) is None
