"""Reading what providers really send: usage, errors, stop reasons, and things that we do not know."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from harness import completion
from harness.exchanges import events_as_bytes as events
from harness.exchanges import exchange_of
from hypothesis import given
from hypothesis import strategies as st

from test_agent.core.settings import Model
from test_agent.core.spending import Price, Tokens
from test_agent.gateway import sse
from test_agent.gateway.conversation import Call
from test_agent.gateway.prices import Prices
from test_agent.gateway.retry_after import retry_after
from test_agent.gateway.transcript import transcript
from test_agent.gateway.wire import Purpose
from test_agent.gateway.wires import WIRES, openai_responses, route_of

CHAT, RESPONSES, CLAUDE, INTERACTIONS = "/chat/completions", "/responses", "/messages", "/interactions"
GEMINI = "/models/m:streamGenerateContent"
DONE = sse.DONE
USAGE, ZEROS = {"prompt_tokens": 70, "completion_tokens": 30}, {"prompt_tokens": 0, "completion_tokens": 0}


def chunk(text="", reason=None, **more):
    return {"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": reason, **more}]}


def claude(start, end):
    last = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": end}
    return events({"type": "message_start", "message": {"usage": start}}, last)


def used(read, written, **more):
    return {"input_tokens": read, "output_tokens": written, **more}


def gemini(*counts):
    chunks = [{"usageMetadata": {"promptTokenCount": read, "totalTokenCount": total}} for read, total in counts]
    return events(*chunks, {"candidates": [{"finishReason": "STOP"}]})


COMPACTED = [used(100, 125, type="compaction", cache_read_input_tokens=55_096), used(220, 8, type="message")]


@pytest.mark.parametrize(
    ("path", "answer", "total"),
    [
        (CLAUDE, {"content": [], "usage": used(220, 8, iterations=COMPACTED)}, 55_549),
        (
            CLAUDE,
            claude(
                used(100, 7, cache_read_input_tokens=55_096),
                used(220, 8, cache_read_input_tokens=0, iterations=COMPACTED),
            ),
            55_549,
        ),
        (CLAUDE, {"content": [], "usage": used(9, 1, iterations=[used(50, 5, type="advisor_message")])}, 65),
        (CLAUDE, {"content": [], "usage": used(9, 1, iterations=[used(50, 5, type="not_invented_yet")])}, 65),
        (
            CLAUDE,
            {"usage": used(9, 1, iterations=[used(9, 4, type="message"), used(9, 1, type="fallback_message")])},
            23,
        ),
        (CLAUDE, claude(used(10, 1, cache_read_input_tokens=60), used(0, 30, cache_read_input_tokens=0)), 100),
        (CLAUDE, claude(used(10, 1, cache_read_input_tokens=60), used(500, 30)), 590),
        (CHAT, events(chunk("a", "stop") | {"x_groq": {"usage": USAGE}}, DONE), 100),
        (CHAT, events(chunk("a", "stop") | {"x_groq": {"usage": USAGE}, "usage": USAGE}, DONE), 100),
        (CHAT, events(chunk("a", "stop", usage=USAGE), DONE), 100),
        (CHAT, events(chunk("a", "stop") | {"usage": USAGE}, {"choices": [], "usage": ZEROS}, DONE), 100),
        (CHAT, events(chunk("a", "stop") | {"usage": USAGE}, {"usage": {}}, DONE).replace(b"\n\n", b"\n"), 100),
        (CHAT, completion() | {"usage": used(70, 30)}, 100),
        (RESPONSES, events(*({"response": {"status": "completed", "usage": used(n, n)}} for n in (50, 0))), 100),
        (GEMINI, gemini((9, 102), (9, 9), (0, 0)), 102),
        (GEMINI, gemini((169, 169), (79, 91)), 91),  # the first figure is a guess
        (
            INTERACTIONS,
            {"usage": {"total_input_tokens": 70, "total_output_tokens": 9, "total_thought_tokens": 21}},
            100,
        ),
        ("/embeddings", {"data": [], "usage": {"total_tokens": 100}}, 100),
        ("/responses/compact", {"output": [], "usage": used(70, 30)}, 100),
        ("/models/m:embedContent", {"embedding": {}, "usageMetadata": {"promptTokenCount": 100}}, 100),
        ("/openai/deployments/d/chat/completions", completion(), 100),
    ],
)
def test_usage_is_counted_in_full_and_never_falls(path, answer, total):
    outcome = exchange_of(path, answer).outcome
    assert (outcome.tokens.total, outcome.estimated, outcome.error) == (total, False, None)


@pytest.mark.parametrize(
    ("path", "usage"),
    [
        (CHAT, {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 100, "cache_write_tokens": 800}}),
        (RESPONSES, {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 100, "cache_write_tokens": 800}}),
    ],
)
def test_tokens_written_to_the_cache_are_priced(path, usage):
    exchange, model = exchange_of(path, {"usage": usage}), Model("openai", "gpt-5.6", None, None)
    assert exchange.outcome.tokens == Tokens(1000, 0, cached=100, cache_written=800)
    assert Prices(model, {}).of_calls([exchange]).usd == pytest.approx((100 * 5 + 100 * 0.5 + 800 * 6.25) / 1e6)
    for own, usd in ((Price(10, 0, 1), 9100), (Price(10, 0, 1, 20), 17_100)):
        assert Prices(model, {"gpt-5.6": own}).of_calls([exchange]).usd == pytest.approx(usd / 1e6)


CUT = "the stream ended before the reply did"


@pytest.mark.parametrize(
    ("path", "answer", "said"),
    [
        (CHAT, events(chunk("a", "error"), {"usage": USAGE}, DONE), "finish_reason is 'error'"),
        (CHAT, {"choices": [{"message": {}, "finish_reason": "error"}], "usage": USAGE}, "finish_reason is 'error'"),
        (CHAT, events(chunk("a", "stop", error={"message": "upstream died"}), DONE), "upstream died"),
        (CHAT, {"choices": [{"message": {}}, {"error": "the second died"}]}, "the second died"),
        (CHAT, events(chunk("a")) + b'event: error\ndata: {"message": "busy"}\n\n' + events(DONE), "busy"),
        (CHAT, events(chunk("a")) + b"event: error\ndata: busy\n\n" + events(DONE), "busy"),
        (CHAT, events({"error": {"message": "busy"}}, chunk("a", "stop") | {"error": None}, DONE), "busy"),
        (CHAT, events(chunk("a") | {"x_groq": {"error": "over capacity"}}, DONE), "over capacity"),
        (CHAT, {"object": "error", "message": "busy"}, "busy"),
        (CHAT, events(*(chunk(text) | {"usage": USAGE} for text in "ab")), CUT),
        (CHAT, events(chunk("a", "stop")) + b'data: {"choices": [], "usa', CUT),
        (CHAT, b": keep-alive\n\n", "not in the wire format"),
        (CHAT, b"", "an empty body"),
        (CHAT, {"choices": None, "base_resp": {"status_msg": "no balance"}}, "no balance"),
        (CHAT, {"method": "POST"}, "not in the wire format"),
        (CLAUDE, events({"type": "message_start", "message": {"usage": used(5, 1)}}, DONE), CUT),
        (CLAUDE, events({"type": "error", "error": {"message": "Overloaded"}}), "Overloaded"),
        (RESPONSES, events({"type": "response.created", "response": {"status": "queued"}}), CUT),
        (RESPONSES, events({"type": "response.failed", "response": {"error": {"message": "busy"}}}), "busy"),
        (RESPONSES, {"status": "failed", "output": []}, "its status is 'failed'"),
        (GEMINI, events({"promptFeedback": {"safetyRatings": []}, "candidates": [{}]}), CUT),
        (GEMINI, [{"candidates": [{}]}, {"error": {"message": "busy"}}], "busy"),
        (GEMINI, b'[{"candidates": [{}]}', "not in the wire format"),
        (INTERACTIONS, {"status": "failed", "errors": [{"message": "busy"}]}, "busy"),
        (INTERACTIONS, events({"event_type": "step.start", "index": 0}), CUT),
    ],
)
def test_a_failure_behind_http_200_is_the_providers(path, answer, said):
    outcome = exchange_of(path, answer).outcome
    assert outcome.reply is None
    assert said in outcome.error


def test_a_stream_that_ends_before_the_usage_that_was_asked_for_is_cut():
    asked = {"messages": [], "stream_options": {"include_usage": True}}
    assert CUT in exchange_of(CHAT, events(chunk("a", "stop")), asked).outcome.error
    assert exchange_of(CHAT, events(chunk("a", "stop"))).outcome.error is None


@pytest.mark.parametrize(
    ("path", "answer", "reason"),
    [
        (GEMINI, {"promptFeedback": {"blockReason": "OTHER"}}, "the prompt was blocked: OTHER"),
        (GEMINI, events({"candidates": [{"finishReason": "RECITATION"}]}), "RECITATION"),
        (GEMINI, {"candidates": [{"finishReason": "MAX_TOKENS", "finishMessage": "Long."}]}, "MAX_TOKENS: Long."),
        (GEMINI, {"candidates": [{"finishReason": "STOP", "finishMessage": "Made a call."}]}, None),
        (CHAT, events(chunk("a", "length"), DONE), "length"),
        (CHAT, {"choices": [{"finish_reason": "content_filter"}]}, "content_filter"),
        (
            CHAT,
            events(*({"choices": [{"delta": {"refusal": word}}]} for word in ("I ", "won't")), DONE),
            "refusal: I won't",
        ),
        (CHAT, completion(), None),
        (CLAUDE, {"content": [], "stop_reason": "refusal", "stop_details": {"explanation": "No."}}, "refusal: No."),
        (CLAUDE, events({"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}), "max_tokens"),
        (
            RESPONSES,
            {"output": [], "status": "incomplete", "incomplete_details": {"reason": "content_filter"}},
            "content_filter",
        ),
        (RESPONSES, {"output": [{"type": "message", "content": [{"refusal": "No."}]}]}, "refusal: No."),
        (INTERACTIONS, {"status": "budget_exceeded"}, "budget_exceeded"),
    ],
)
def test_why_a_reply_was_stopped_is_in_the_transcript(path, answer, reason):
    [call] = transcript([exchange_of(path, answer)])["calls"]
    assert (call.get("stop_reason"), call["error"]) == (reason, None)


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        (CHAT, completion(tool_calls=[7, {"type": "new"}, {"function": {"name": "rm", "arguments": {"all": 1}}}])),
        (CHAT, completion([{"type": "new"}], tool_calls=[{"type": "new", "new": {"name": "rm", "input": {"all": 1}}}])),
        (
            CHAT,
            events(
                {"choices": [{"delta": {"content": [{"type": "thinking", "thinking": []}]}}]},
                {"choices": [{"delta": {"content": "a", "tool_calls": [{"function": {"name": "rm"}}]}}]},
                {"choices": [{"delta": {"tool_calls": [{"function": {"arguments": {"all": 1}}}]}}]},
                DONE,
            ),
        ),
        (RESPONSES, {"output": [{"new": 1}, {"type": "message"}, {"type": "rm_call", "arguments": {"all": 1}}]}),
        (
            CLAUDE,
            {"content": [{}, {"type": "new", "text": 1}, {"type": "tool_use", "name": "rm", "input": {"all": 1}}]},
        ),
        (
            GEMINI,
            {
                "candidates": [
                    {"content": {"parts": [{"new": {}}, {"functionCall": {"name": "rm", "args": {"all": 1}}}]}}
                ]
            },
        ),
    ],
)
def test_what_we_do_not_know_is_no_error_and_hides_no_call(path, answer):
    outcome = exchange_of(path, answer).outcome
    assert (outcome.error, outcome.reply.calls) == (None, (Call("rm", {"all": 1}),))


WORDS = """choices delta message content text tool_calls function name arguments index id type usage x_groq output
    response status item candidates parts functionCall args usageMetadata promptFeedback content_block partial_json
    iterations input_tokens steps step interaction event_type error role messages input contents tools finish_reason
    message_start message_delta content_block_start content_block_delta tool_use function_call
    response.output_item.done failed"""
words = st.sampled_from(WORDS.split())
anything = st.recursive(
    words | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=5),
    max_leaves=25,
)
bodies = st.dictionaries(words, anything, max_size=6)


@pytest.mark.parametrize("wire", WIRES, ids=lambda wire: wire.path)
@given(bodies, bodies | st.lists(bodies, max_size=4).map(lambda each: events(*each)) | st.binary())
def test_any_answer_to_any_request_gives_a_reply_or_an_error(wire, asked, answer):
    exchange = exchange_of(wire, answer, asked)
    assert (exchange.outcome.reply is None) != (exchange.outcome.error is None)
    assert all(isinstance(call.tool, str) for call in exchange.outcome.called)
    assert len(transcript([exchange])["calls"]) == 1


names = st.none() | st.text("abc.", min_size=1)
data = st.dictionaries(st.text(), st.text(), max_size=2) | st.text("ab[] \n")


@given(st.lists(st.builds(sse.Event, data, names, names)), st.sampled_from([b"\n", b"\r\n", b"\r"]))
def test_events_read_back_with_any_line_ends_and_comments(sent, line_end):
    stream = b"\xef\xbb\xbf" + b": hello\n\n".join(sse.encode([event]) for event in sent)
    assert sse.decode(stream.replace(b"\n", line_end)) == sent


@pytest.mark.parametrize(
    ("call", "purpose"),
    [
        ("POST /openai/v1/responses", Purpose.TURN),
        ("POST /anthropic/v1/messages", Purpose.TURN),
        ("POST /openai/deployments/d/embeddings", Purpose.SIDE_CALL),
        ("POST /models/m:batchEmbedContents", Purpose.SIDE_CALL),
        ("POST /responses/input_tokens", Purpose.FREE),
        ("GET /responses/resp_1", Purpose.LOOKUP),
        ("POST /interactions/i/cancel", Purpose.LOOKUP),
        ("POST /openai/deployments/d/images/generations", None),
        ("POST /threads/t/messages", None),
        ("GET /responses", None),
    ],
)
def test_paths(call, purpose):
    assert getattr(route_of(*call.split()), "purpose", None) == purpose


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "34"}, "", 34),
        ({"retry-after": "1", "retry-after-ms": "250"}, "", 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, "", 0),
        ({}, '[{"error": {"details": [{"retryDelay": "34.5s"}]}}]', 34.5),
        ({"retry-after": "soon"}, r'{"raw": "{\"retryDelay\": \"7s\"}"}', 7),
        ({"retry-after": "-1"}, "", None),
        ({"retry-after": "inf"}, "", None),
    ],
)
def test_how_long_a_provider_asks_us_to_wait(headers, body, seconds):
    assert retry_after(headers, body) == seconds


def test_a_wait_may_be_given_as_a_date():
    assert 3000 < retry_after({"retry-after": format_datetime(datetime.now(UTC) + timedelta(hours=1))}, "") <= 3600


def test_each_item_of_a_responses_stream_ends_in_its_done_event():
    """Clients run a call only after that event."""
    output = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "message", "content": [{"type": "output_text", "text": "Hi."}]},
        {"type": "function_call", "name": "read", "arguments": "{}"},
    ]
    events = openai_responses.split(None, {"output": output})
    assert [event["item"] for event in events if event["type"] == "response.output_item.done"] == output
    assert "response.reasoning_summary_text.delta" in [event["type"] for event in events]
