"""Reading each wire format's streams, however they are split."""

from itertools import pairwise

import pytest
from harness.exchanges import events_as_bytes, exchange_of
from hypothesis import given
from hypothesis import strategies as st

from test_agent.core.spending import Tokens
from test_agent.gateway.backend import as_asked
from test_agent.gateway.conversation import Call, Conversation, Reply
from test_agent.gateway.wire import Request
from test_agent.gateway.wires import WIRES, gemini, openai_chat, openai_responses
from test_agent.gateway.wires import anthropic as anthropic_wire

calls = st.builds(Call, st.sampled_from("ab"), st.dictionaries(st.text(), st.text(), max_size=2))
replies = st.builds(Reply, st.text(min_size=1), st.lists(calls, max_size=3).map(tuple), st.just(True), *[st.none()] * 3)
counts = st.builds(Tokens, st.integers(1, 10**6), st.integers(1, 10**6), *[st.just(0)] * 3)


@pytest.mark.parametrize("wire", WIRES, ids=lambda wire: wire.path)
@given(replies, counts, st.sampled_from([b"\n", b"\r\n", b"\r"]), st.data())
def test_any_split_of_a_stream_reads_back_as_its_reply_and_its_start_never_as_more(wire, reply, tokens, line_end, data):
    request = Request(wire, "POST", "", "?alt=sse", {}, [b'{"stream": true}'])
    stream = as_asked(request, wire.write(Conversation("m", "", (), frozenset()), reply, tokens)).body
    stream = b": a comment\n\n" + stream.replace(b"\n", line_end)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=4)))
    exchange = exchange_of(wire, whole=False)
    for start, end in pairwise([0, *cuts, len(stream)]):
        exchange.receive(stream[start:end])
        assert exchange.outcome.error is None
        assert exchange.outcome.estimated or exchange.outcome.tokens.total <= tokens.total
    exchange.whole = True
    assert (exchange.outcome.reply._replace(id=None), exchange.outcome.tokens) == (reply, tokens)


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], "usage": None}


def piece(index, arguments, **more):
    return {"index": index, **more, "function": {"arguments": arguments} | ({"name": "look"} if more else {})}


def block(index, **delta):
    return {"type": "content_block_delta", "index": index, "delta": delta}


def parts(*given, **more):
    return {"candidates": [{"content": {"role": "model", "parts": list(given)}, **more}]}


LOOK = [Call("look", {"at": 1}), Call("look", {"at": 2})]


@pytest.mark.parametrize(
    ("wire", "events", "calls", "tokens"),
    [
        (
            openai_chat.WIRE,
            [
                *(chunk(role="assistant", content="Os"), chunk(role="assistant", content="lo")),
                *(chunk(tool_calls=[piece(0, '{"at"', id="a")]), chunk(tool_calls=[piece(1, '{"at": 2}', id="b")])),
                *(chunk(tool_calls=[piece(0, ": 1}")]), chunk("tool_calls")),
                {
                    "choices": [],
                    "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 117}
                    | {
                        "prompt_tokens_details": {"cached_tokens": 60},
                        "completion_tokens_details": {"reasoning_tokens": 7},
                    },
                },
            ],
            LOOK,
            Tokens(100, 17, 60, 7),
        ),
        (
            openai_chat.WIRE,  # a server that gives every call the index 0, and counts that are none
            [
                *(chunk(content="Oslo"), *(chunk(tool_calls=[piece(0, f'{{"at": {n}}}', id=str(n))]) for n in (1, 2))),
                chunk("stop") | {"usage": {"prompt_tokens": 5, "completion_tokens": -900, "total_tokens": "lots"}},
            ],
            LOOK,
            Tokens(5, 0),
        ),
        (
            anthropic_wire.WIRE,
            [
                {
                    "type": "message_start",
                    "message": {
                        "usage": {"input_tokens": 10, "output_tokens": 1}
                        | {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}
                    },
                },
                {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
                *(block(0, thinking="Hm"), block(0, signature="c2ln"), {"type": "ping"}),
                {"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": ""}},
                *(block(1, text="Os"), block(1, text="lo")),
                {
                    "type": "content_block_start",
                    "index": 2,
                    "content_block": {"type": "tool_use", "name": "look", "input": {}},
                },
                *(block(2, partial_json='{"at"'), block(2, partial_json=": 1}")),
                {
                    "type": "message_delta",
                    "delta": {"stop_reason": "tool_use"},
                    "usage": {"input_tokens": None, "output_tokens": 17},
                },
            ],
            LOOK[:1],
            Tokens(100, 17, 60, cache_written=30),
        ),
        (
            gemini.WIRE,
            [
                parts({"text": "Hm", "thought": True}) | {"usageMetadata": {"promptTokenCount": 100}},
                *(parts({"text": "Os"}), parts({"text": "lo"})),
                parts(
                    {"functionCall": {"name": "look", "args": {"at": 1}}, "thoughtSignature": "c2ln"},
                    finishReason="STOP",
                )
                | {
                    "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10}
                    | {"thoughtsTokenCount": 7, "cachedContentTokenCount": 60}
                },
            ],
            LOOK[:1],
            Tokens(100, 17, 60, 7),
        ),
        (
            openai_responses.WIRE,
            [
                {
                    "type": "response.output_item.done",
                    "item": {"type": "reasoning", "summary": [], "encrypted_content": "c2ln"},
                },
                {"type": "response.output_item.done", "item": {"type": "message", "content": [{"text": "Oslo"}]}},
                {
                    "type": "response.completed",
                    "response": {
                        "status": "completed",
                        "usage": {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}}
                        | {"output_tokens": 17, "output_tokens_details": {"reasoning_tokens": 7}},
                    },
                },
            ],
            [],
            Tokens(100, 17, 60, 7),
        ),
    ],
)
def test_a_stream_in_pieces_counts_thinking_and_cached_tokens(wire, events, calls, tokens):
    outcome = exchange_of(wire, events_as_bytes(*events)).outcome
    assert (outcome.reply, outcome.tokens) == (Reply("Oslo", tuple(calls)), tokens)
