"""What a scenario's model is shown, and the mistakes that it may correct."""

import json

import pytest
from harness import call, calling, copied, passes

from test_agent.actions.model_steps.toolbox import Refused, Toolbox

LOOK = call("http_request", ("exit_code", 200), url="/notes")
ASKS = "<button onclick=\"document.body.append(confirm('Sure?') ? 'Deleted' : 'Kept')\">Ask</button>"
OPEN, CLICK = call("browser_navigate", url="/asks"), call("browser_click", selector="button")


def live(suite, turns):
    """Each tool result that the model got, and its requests."""
    with suite.provider(lambda request: request.reply(calling(turns.pop(0)))) as provider:
        suite.run("live", "--retries", "0").expect(0)
    bodies = [json.loads(request.body) for request in provider.seen]
    return [body["messages"][-1]["content"] for body in bodies[1:]], bodies


def test_the_usual_tools_take_under_8_kb_and_the_others_are_named():
    toolbox = Toolbox(has_a_database=True, has_a_shell=True)

    def as_sent():
        named = (
            {"name": name, "description": words, "parameters": schema} for name, words, schema in toolbox.definitions
        )
        return json.dumps([{"type": "function", "function": each} for each in named])

    assert len(as_sent()) < 8000 and "browser_set_locale" in as_sent() and '"multipart"' not in as_sent()
    toolbox.load(["http_request", "browser_drag"])
    assert '"multipart"' in as_sent() and "startRef" in as_sent()
    with pytest.raises(Refused, match="unknown tool 'agent_start'"):
        toolbox.load(["agent_start"])


def test_a_model_checks_a_result_again_and_is_corrected_once(suite, app):
    suite.scenario(
        "a", steps="1. Log in.\n2. Visual check: is it empty?", assertions=[{"request": "POST /login", "times": 1}]
    )
    turns = [
        [call("check_result", ("contains", "x"))],
        [call("http_request", ("contains", "content-type"), url="/login", method="POST")],
        [call("check_result", ("contains", "Bergen"))],
        [call("check_result", ("contains", "session"), save={"token": ".session.token"}), passes(2)],
        [passes(1), call("load_tools", names=["browser_drag"])],
        [LOOK, passes(2)],
    ]
    told, bodies = live(suite, turns)
    assert told[0] == "REFUSED: the last call gave no result to check"
    head, output = told[1].split("\n--- output ---\n")
    assert "content-type: application/json" in head and json.loads(output)["session"]
    assert told[2] == "FAILED: the output lacks 'Bergen'"
    assert told[3].startswith("REFUSED: step 1 has no accepted report yet")
    assert ["startRef" in json.dumps(body["tools"]) for body in bodies[-2:]] == [False, True]
    assert "visual question" in json.dumps(bodies[0]["tools"])
    assert "same reply" in bodies[0]["messages"][0]["content"]


def test_a_dialog_stays_open_for_the_next_call(suite, app):
    suite.write("pages/asks", ASKS)
    suite.scenario("a", steps=2, assertions=[{"contains": "KeptDeletedDeletedDeleted"}])
    turns = [
        [OPEN, CLICK],
        [passes(1)],
        [call("browser_handle_dialog", accept=False)],
        [CLICK],
        [call("browser_click", ("contains", "KeptDeletedDeleted", "snapshot"), selector="button")],
        [call("browser_file_upload", paths=["../private"])],
        [call("browser_pdf", path="test-agent.toml")],
        [CLICK],
        [passes(2)],
    ]
    told, bodies = live(suite, turns)
    assert told[0].startswith("The page opened a dialog (confirm): Sure?")
    assert "promptText" in json.dumps(bodies[1]["tools"])
    assert "Kept" in told[2].partition("--- page ---")[2]
    assert "Accepted a dialog (confirm): Sure?" in told[4]
    assert "outside the suite" in told[5] and "leave path out" in told[6]


def test_a_turn_script_reads_results_without_marks_and_calls_any_tool(suite, app):
    suite.write("pages/asks", ASKS)
    body = call("http_request", ("contains", "Ask"), url=copied(r"(?s)^200 \S+?(/asks),.*\n\n<button"))
    turns = [
        [call("http_request", url="/asks")],
        {"expect": r"text/html\n\n<button", "calls": [body, OPEN, call("browser_hover", selector="button"), CLICK]},
        {"expect": r"(?s)^Done.*\nPage \S+\n- .*Deleted", "calls": [passes(1)]},
    ]
    suite.scenario("old", *turns)
    suite.scenario("gone", [call("http_request", url="/gone")], [call("check_result", ("exit_code", 404)), passes(1)])
    suite.scenario("skips", [LOOK, passes(2)], [passes(2)], [passes(1)], steps=2)
    suite.run("deterministic", "--retries", "0")
    expected = {"old": None, "gone": None, "skips": "FAIL fails at step 1: the model skipped it"}
    suite.expect_cases({f"scenario/{name}@scripted": message for name, message in expected.items()})
