"""`tool` and `tools`, in each wire format."""

import pytest
from harness.deeds import chat, judged
from harness.exchanges import as_bytes, exchange_of

from test_agent.core.spending import Tokens
from test_agent.gateway.conversation import Call, Conversation, Reply
from test_agent.gateway.wires import anthropic, gemini, gemini_interactions, openai_chat, openai_responses

USES = [
    ("goto", {"url": "/a", "wait": 2}, "Navigated."),
    ("click", {"selector": "#gone"}, "Error: NodeNotFound: it matched nothing"),
    ("markdown", {}, "Error: this page is about errors"),
    ("click", {"selector": "#buy"}, "Clicked."),
]


@pytest.mark.parametrize(
    ("assertion", "result"),
    [
        ("tool: goto", "PASS"),
        ("{tool: goto, args: {wait: '2'}, times: 1}", "PASS"),
        ("{tool: click, times: 2}", "PASS"),
        ("{tool: click, ok: true, times: 1}", "PASS"),
        ("{tool: click, ok: false, args: {selector: '#gone'}}", "PASS"),
        ("{tool: markdown, ok: true}", "PASS"),
        ("{tool: fill, times: 0}", "PASS"),
        ("{tool: clik, times: 0}", "PASS\nnote: the agent offers no tool 'clik'; did you mean 'click'?"),
        ("tool: fill", "FAIL it never called fill\nIt called: goto, click, markdown, click."),
        ("{tool: click, times: 1}", "FAIL it called click twice, not once"),
        ("{tool: goto, args: {url: /b}}", 'FAIL it called goto with args.url "/a", not "/b"'),
        ("{tool: click, ok: true, args: {selector: '#gone'}}", "FAIL it called click with an error as its result"),
        ("tools: [goto, click, click]", "PASS"),
        ("tools: [markdown, click]", "PASS"),
        ("tools: [goto, markdown, goto]", "FAIL it never called goto after goto, markdown"),
        ("tools: [fill]", "FAIL it never called fill\n"),
    ],
)
def test_with_lightpandas_results(assertion, result):
    assert judged(assertion, exchanges=chat(*USES), preset="lightpanda").startswith(result)


@pytest.mark.parametrize(
    ("assertion", "exchanges", "why"),
    [
        ("{tool: goto, ok: true}", chat(*USES), "neither the wire format nor the agent's preset tells"),
        ("{tool: goto, ok: false, times: 0}", chat(*USES), "neither the wire format"),
        ("{tool: goto, times: 0}", [], "no call to the model went through the gateway"),
        ("{tool: goto, times: 0}", chat(tools=()), "the agent offers its model no tools"),
        ("tools: [goto]", chat(tools=()), "the agent offers its model no tools"),
    ],
)
def test_what_cannot_be_seen_is_an_error(assertion, exchanges, why):
    assert judged(assertion, exchanges=exchanges).startswith(f"ERROR {why}")


def anthropic_results(*results):
    blocks = [{"type": "tool_result", "tool_use_id": f"toolu_0_{n}", "content": "", **more} for n, more in results]
    return [{"role": "user", "content": blocks}]


def gemini_results(*responses):
    return [{"role": "user", "parts": [{"functionResponse": {"name": "look", "response": each}} for each in responses]}]


FAILED = "Error: NodeNotFound"
# The model makes two calls at once, and the second fails. Where results have ids, they come in the other order.
RESULTS = {
    "anthropic": (anthropic, anthropic_results((1, {"is_error": True}), (0, {})), None),
    "gemini": (gemini, gemini_results({"output": "ok"}, {"error": "no"}), None),
    "gemini, by the preset": (gemini, gemini_results({"result": "ok"}, {"result": FAILED}), "lightpanda"),
    "interactions": (
        gemini_interactions,
        [{"type": "function_result", "call_id": f"call_0_{n}", "result": "", "is_error": bool(n)} for n in (1, 0)],
        None,
    ),
    "chat": (
        openai_chat,
        [{"role": "tool", "tool_call_id": f"call_0_{n}", "content": FAILED * n} for n in (1, 0)],
        "lightpanda",
    ),
    "responses": (
        openai_responses,
        [{"type": "function_call_output", "call_id": f"call_0_{n}", "output": FAILED * n} for n in (1, 0)],
        "lightpanda",
    ),
}


@pytest.mark.parametrize("name", RESULTS)
def test_each_result_goes_to_its_own_call(name):
    module, results, preset = RESULTS[name]
    wire, start = module.WIRE, Conversation("m", "", (), frozenset())
    calls = wire.write(start, Reply(None, (Call("look", {"at": 0}), Call("look", {"at": 1}))), Tokens(1, 1))
    end = as_bytes(wire.write(start, Reply("Done"), Tokens(1, 1)))
    exchanges = [exchange_of(wire, calls), exchange_of(wire, end, {wire.messages_key: results})]
    verdicts = [
        judged(f"{{tool: look, args: {{at: {n}}}, ok: true}}", exchanges=exchanges, preset=preset) for n in (0, 1)
    ]
    assert [each.split()[0] for each in verdicts] == ["PASS", "FAIL"]


def test_a_reply_that_the_agent_left_and_asked_for_again_counts_once():
    first, *rest = chat(USES[0])
    left = chat(USES[0])[0]
    left.whole = False
    assert judged("{tool: goto, times: 1}", exchanges=[left, first, *rest]) == "PASS"
