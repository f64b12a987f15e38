"""Structured output, namespaced tools, and turn scripts for agents that send no history, in-process."""

import json
from pathlib import Path

import pytest
from harness import completion
from harness.exchanges import answers_of, asking, exchange_of, request_to

from test_agent.agents.registry import preset_named
from test_agent.core.errors import SetupError
from test_agent.gateway.backend import ReplayMismatch
from test_agent.gateway.conversation import Call, Refusal
from test_agent.gateway.scripted import ScriptedModel
from test_agent.gateway.tool_policy import ToolPolicy
from test_agent.gateway.transcript import transcript
from test_agent.gateway.turns import turns_of

CHAT = "/chat/completions"
EXTRACTING = {"messages": [{"role": "system", "content": "You are extracting content on behalf of a user. …"}]}
CLICK = {"elementId": "0-4", "method": "click", "arguments": []}


def scripted(turns, agent=None):
    return ScriptedModel(turns_of(turns, Path("a.json"), lambda _: 1).turns, "a.json", [], preset_named(agent).traits)


def exchange_with(model, path, body, agent=None):
    [answer] = answers_of(model, request_to(path, body))
    return exchange_of(path, answer.body, body, traits=preset_named(agent).traits)


def said(model, *texts):
    return [exchange_with(model, CHAT, asking(text)).outcome.reply.text for text in texts]


@pytest.mark.parametrize(
    ("agent", "body", "text", "names"),
    [
        ("browser-use", None, '{"action": [{"click": {}, "done": null}, {"evaluate": {}}]}', ["click", "evaluate"]),
        ("browser-use", None, 'Sure:\n```json\n{"action": [{"evaluate": {}}]}\n```', ["evaluate"]),
        ("browser-use", None, '{"verdict": true, "action": "none"}', []),
        ("browser-use", None, '{"action": [', []),
        ("stagehand", None, json.dumps({"action": CLICK}), ["click"]),
        ("stagehand", None, json.dumps(CLICK), ["click"]),
        ("stagehand", None, json.dumps({"elements": [CLICK, CLICK | {"method": "fill"}]}), ["click", "fill"]),
        ("stagehand", None, '{"action": null}', []),
        ("stagehand", EXTRACTING, '{"method": "card"}', ["extract"]),
        (None, None, '{"action": [{"evaluate": {}}]}', []),
    ],
)
def test_a_preset_reads_actions_as_tool_calls(agent, body, text, names):
    exchange = exchange_of(CHAT, completion(text), body, traits=preset_named(agent).traits)
    assert [call["tool"] for call in transcript([exchange])["calls"][0]["tool_calls"]] == names
    assert [name for name in names if not ToolPolicy(forbid_tools=[name]).forbidden(exchange.outcome.called)] == []


def test_a_json_turn_answers_a_forced_tool_whose_actions_are_read():
    body = asking("[12]<a />", tools=[{"name": "AgentOutput"}], tool_choice={"type": "tool", "name": "AgentOutput"})
    turn = {"json": {"action": [{"click": {"index": {"$extract": r"\d+"}}}]}}
    assert exchange_with(scripted([turn]), "/messages", body).outcome.called == (
        Call("AgentOutput", {"action": [{"click": {"index": "12"}}]}),
    )
    read = exchange_with(scripted([turn]), "/messages", body, "browser-use")
    assert read.outcome.called == (Call("click", {"index": "12"}),)


def test_the_actions_of_a_schema_count_as_offered():
    choices = {"anyOf": [{"properties": {name: {}}} for name in ("click", "evaluate")]}
    body = asking("a", response_format={"json_schema": {"schema": {"properties": {"action": {"items": choices}}}}})
    read, unread = (exchange_of(CHAT, completion(), body, traits=preset_named(n).traits) for n in ("browser-use", None))
    assert "did you mean 'evaluate'?" in ToolPolicy(forbid_tools=["evalute"]).tools([], read.offered).evidence[0]
    assert ToolPolicy(forbid_tools=["evaluate"]).tools([], unread.offered).verdict == "ERROR"


def test_the_tools_that_codex_calls_from_code_are_read():
    code = 'text(await tools.mcp__playwright__browser_click({"target": "e4"})); tools["exec_command"]({cmd: "ls"})'
    body = {"input": [{"type": "additional_tools", "role": "developer", "tools": [{"type": "custom", "name": "exec"}]}]}
    exchange = exchange_with(scripted([{"tool": "exec", "args": {"input": code}}]), "/responses", body, "codex")
    assert exchange.outcome.called == (
        Call("exec", code),
        Call("browser_click", {"target": "e4"}, namespace="mcp__playwright"),
        Call("exec_command", '{cmd: "ls"}'),
    )


def namespace(name, *tools):
    return {"type": "namespace", "name": name, "tools": [{"type": "function", "name": tool} for tool in tools]}


NAMESPACED = {"input": "a", "stream": True, "tools": [namespace("web", "click", "read"), namespace("files", "read")]}


@pytest.mark.parametrize(
    "turn", [{"tool": "click"}, {"tool": "web.click"}, {"tool": "web__click"}, {"tool": "click", "namespace": "web"}]
)
def test_a_namespaced_tool_in_a_turn_script_a_transcript_and_the_rules(turn):
    exchange = exchange_with(scripted([turn]), "/responses", NAMESPACED)
    [call] = transcript([exchange])["calls"]
    assert call["tools"] == ["files.read", "web.click", "web.read"]
    assert call["tool_calls"] == [{"tool": "click", "namespace": "web", "args": {}}]
    called = exchange.outcome.called
    for name, counts in {turn["tool"]: True, "web": True, "files": False, "files.click": False}.items():
        assert bool(ToolPolicy(forbid_tools=[name]).forbidden(called)) == counts
        assert ToolPolicy(require_tools=[name]).tools(called, exchange.offered).verdict.passed == counts


@pytest.mark.parametrize(
    ("tool", "message"), [("read", "write files.read or web.read"), ("files.click", "did not offer the tool")]
)
def test_a_tool_that_is_ambiguous_or_in_another_namespace(tool, message):
    with pytest.raises(ReplayMismatch, match=message):
        exchange_with(scripted([{"tool": tool}]), "/responses", NAMESPACED)


def test_a_search_for_tools_offers_those_that_it_found():
    model, tools = (
        scripted([{"tool": "tool_search", "args": {"query": "a"}}, {"tool": "click"}]),
        [{"type": "tool_search"}],
    )
    [search] = json.loads(answers_of(model, request_to("/responses", {"input": [], "tools": tools}))[0].body)["output"]
    assert (search["type"], search["arguments"]) == ("tool_search_call", {"query": "a"})
    body = {"input": [search, {"type": "tool_search_output", "tools": [namespace("web", "click")]}], "tools": tools}
    assert exchange_with(model, "/responses", body).outcome.called == (Call("click", {}, namespace="web"),)


def test_turns_answer_in_order_and_a_retry_gets_the_same_turn():
    turns = [{"text": text} for text in "123"]
    assert said(scripted(turns, "stagehand"), "a", "a", "b", "a") == list("1123")
    assert said(scripted(turns), "a", "b") == list("11")


def test_a_request_that_failed_gets_its_turn_again_after_another():
    model = scripted(
        [{"text": "1", "status": 500, "times": 1}, {"text": "2"}, {"when": "aside", "text": "0"}], "stagehand"
    )
    with pytest.raises(Refusal, match="scripted error 500"):
        said(model, "a")
    assert said(model, "aside", "b", "a") == list("021")
    assert model.left_over() is None


def test_only_browser_uses_own_judge_needs_no_turn():
    model = scripted([{"text": "1"}], "browser-use")
    said(model, "a")
    judging = {"messages": [{"role": "system", "content": "You are an expert judge evaluating …"}]}
    assert exchange_with(model, CHAT, judging).outcome.reply.text == '{"verdict": true}'
    with pytest.raises(ReplayMismatch, match="after the last turn"):
        said(model, "b")


@pytest.mark.parametrize("turn", [{"json": [1]}, {"json": None}, {"json": {"$extract": "a"}}, {"json": {}, "text": ""}])
def test_a_bad_json_turn(turn):
    with pytest.raises(SetupError, match="json must be an object, in a turn without text"):
        scripted([turn])
