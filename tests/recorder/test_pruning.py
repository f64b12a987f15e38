"""What a recorded drill leaves out: idle checks, detours, and the ids of one run."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from test_agent.actions.model_steps.calls import ToolCall
from test_agent.core.output import Output
from test_agent.recorder.correlation import Correlator
from test_agent.recorder.generated_ids import GeneratedIds, generalised
from test_agent.recorder.pruning import says_nothing, with_rechecks_joined, with_telling_checks, without_detours

CHECK = {"type": "element_exists", "expected": "Boats"}


def made(tool, state=None, *, checks=(), writes=0, saved=None, output=None, **args):
    node = {"args": {"tool": tool, **args}, "assert": list(checks), "save": dict.fromkeys(saved or {}, ".")}
    return ToolCall(node, output or Output(""), None, saved or {}, False, browser_state=state, writes=writes)


def click(selector, state, **more):
    return made("browser_click", state, selector=selector, **more)


@pytest.mark.parametrize(
    ("tool", "sort", "idle", "telling"),
    [
        ("browser_click", "contains", ["success", '"success":true', "url"], ["Boats", "/boats"]),
        ("browser_click", "not_contains", ["Error"], []),
        ("browser_click", "exit_code", ["0"], ["200"]),
        ("browser_click", "jq", [".success == true", "true"], ['.title == "Boats"']),
        ("browser_click", "url_contains", ["/", "http://localhost:80/", "{{BASE_URL}}"], ["/boats"]),
        ("browser_click", "selector_visible", ["body"], ["#boats"]),
        ("http_request", "contains", ["{"], ["success", "[]"]),
        ("http_request", "not_contains", [], ["Error"]),
        ("http_request", "regex", [".*", r"\w+", "a?"], [r"\d+", "^(?!.*Error)", "^$", "{{id}}"]),
        ("http_request", "jq", [". != null", "length >= 0", "1 == 1"], [".success", "length == 0", ".a == .b"]),
        ("shell_command", "exit_code", [], ["0"]),
    ],
)
def test_a_check_that_says_nothing(tool, sort, idle, telling):
    assert [text for text in idle + telling if says_nothing({"type": sort, "expected": text}, tool)] == idle
    assert not says_nothing({"type": "not_contains", "expected": "Error", "source": "snapshot"}, tool)


@pytest.mark.parametrize(
    ("way", "text", "is_dropped"),
    [
        ([click("tab", "b"), click("home", "a")], "Add a boat", True),
        ([click("tab", "b"), click("more", "c"), made("browser_navigate_back", "a")], "Add a boat", True),
        ([click("delete", None), made("browser_handle_dialog", "a", accept=False)], "Add a boat", True),
        ([click("star", "b", writes=1), click("star", "a", writes=1)], "Add a boat", True),
        ([click("tab", "b"), click("home", "a", checks=[CHECK])], "Add a boat", True),
        ([click("tab", "b"), click("home", "a")], "Open the tab, go back, and add a boat", False),
        ([click("tab", "b", checks=[CHECK]), click("home", "a")], "Add a boat", False),
        ([click("tab", "b"), click("send", "a", writes=1)], "Add a boat", False),
        ([click("tab", "b"), made("browser_type", "b"), click("home", "a")], "Add a boat", False),
        ([click("tab", "b"), click("home", "c")], "Add a boat", False),
        ([click("copy", "a")], "Add a boat", False),
    ],
)
def test_a_detour(way, text, is_dropped):
    start, end = made("browser_navigate", "a"), click("add", "z", checks=[CHECK])
    kept = [call for _, call in without_detours([(1, call) for call in (start, *way, end)], [text])]
    assert kept == ([start, end] if is_dropped else [start, *way, end])
    assert len(without_detours([(1, call) for call in (start, *way)], [text])) == 1 + len(way), "it ends the step"


def test_a_recheck_joins_its_call():
    first = made("http_request", saved={"id": "7"})._replace(failed=True)
    again = made("check_result", checks=[CHECK, {"type": "contains", "expected": "{{id}}"}], saved={"name": "x"})
    [(step, joined)] = with_rechecks_joined(with_telling_checks([(1, first), (2, again)]))
    assert (step, joined.node["assert"], list(joined.node["save"]), joined.failed) == (
        1,
        [CHECK],
        ["id", "name"],
        False,
    )


IDS = GeneratedIds(['{"id": 48213, "items": [{"boatId": 7}], "count": 555}', "<p>"], ["/a/12#/b/900"], "Open /b/900")


@pytest.mark.parametrize(
    ("sort", "expected", "becomes"),
    [
        ("contains", "Order 48213 (paid)", ("regex", r"Order \d+ \(paid\)")),
        ("element_exists", "Boat #7 of {{who}}", ("regex", r"Boat #\d+ of {{who}}")),
        ("contains", "Key 3f2b8c1e-9a4d-4c1b-8e2f-0a1b2c3d4e5f", ("regex", r"Key [\w-]+")),
        ("url_contains", "/boats/12/edit", ("url_contains", "/boats/")),
        ("jq", '.id == 48213 and .name == "A"', ("jq", '.id != null and .name == "A"')),
        ("jq", "map(.id) | index(48213)", None),
        ("contains", "48213", None),
        ("selector_visible", "#row-7", None),
        ("contains", "7 boats for 555 on 2026-12-07, 12.50 each, /b/900", ...),
        ("exit_code", "48213", ...),
        ("jq", '$step.sha256 == "88932b416bd6a0c1f2e3d4c5b6a79880"', ...),
    ],
)
def test_a_check_holds_no_generated_id(sort, expected, becomes):
    found = generalised({"type": sort, "expected": expected}, IDS.spans(expected))
    assert (found and (found["type"], found["expected"])) == ((sort, expected) if becomes is ... else becomes)


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126, exclude_characters="0123456789"), max_size=30))
def test_a_generalised_text_matches_itself_with_another_id(words):
    text = f"Order 48213 {words}"
    pattern = generalised({"type": "contains", "expected": text}, IDS.spans(text))["expected"]
    assert "{{" in words or (re.fullmatch(pattern, f"Order 5 {words}") and not re.search(pattern, f"Order x {words}"))


def test_an_id_is_saved_from_its_own_row_and_also_where_it_stands_bare():
    refs = '- link "Tern" [ref=e4] [url=/boats/3]\n- link "Petrel" [ref=f1e9] [url=/boats/7]\n- text: Order 48213'
    correlator, save = Correlator("", IDS), {}
    correlator.passed(made("browser_snapshot", output=Output("", {"refs": refs})), save)
    assert correlator.placeholders_in("/boats/7?order 48213, 555") == "/boats/{{boats_1}}?order {{id_1}}, 555"
    assert "Petrel" in save["boats_1"] and "f1e9" not in save["boats_1"] and "Order" in save["id_1"]
