"""From calls to a recording and back, in-process."""

import asyncio
import json
from itertools import pairwise
from pathlib import Path

import pytest
from harness import completion
from harness.exchanges import asking, exchange_of, placeholders_of, recorded, replayed, request_to
from harness.exchanges import events_as_bytes as events
from hypothesis import given
from hypothesis import strategies as st

from test_agent.core.errors import SetupError
from test_agent.gateway import payloads, sse
from test_agent.gateway.backend import NoSuchPath, ReplayMismatch
from test_agent.gateway.conversation import Refusal
from test_agent.gateway.recordings.file import parse_recording

CHAT, GEMINI = "/chat/completions", "/models/m:streamGenerateContent"


def cut(text, places):
    return [text[start:end] for start, end in pairwise([0, *sorted(places), len(text)])]


keys = st.sampled_from(["delta", "text", "parts", "type", "index", "choices", "$same", "$lines", "fill", "a/b"])
values = st.recursive(
    st.text("ab\nø") | st.integers() | st.none() | st.booleans(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)
deltas = st.fixed_dictionaries({"index": st.integers(0, 1), "delta": st.fixed_dictionaries({"text": values})})
any_event = st.builds(
    sse.Event,
    st.dictionaries(keys, values, max_size=3) | deltas | st.just(sse.DONE),
    st.sampled_from([None, "one", "two"]),
    st.sampled_from([None, "1"]),
)


@given(st.lists(any_event, min_size=1, max_size=8))
def test_any_stream_comes_back_as_the_same_events(sent):
    [answer] = replayed(recorded(exchange_of(CHAT, sse.encode(sent))), request_to(CHAT))
    assert (answer.headers["content-type"], answer.body) == (sse.CONTENT_TYPE, sse.encode(sent))


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (completion(new={"type": "unknown"}), 200),
        ([{"candidates": [{"content": {"parts": [{"text": text}]}}]} for text in ("a", "b")], 200),
        ({"choices": [{"error": "upstream died"}]}, 200),
        ({"id": "r", "status": "queued", "output": []}, 202),
        ({"error": {"message": "too long"}}, 400),
        (b"<h1>Bad gateway</h1>", 503),
    ],
)
def test_an_answer_comes_back_in_the_form_that_it_had_whatever_was_asked_for(answer, status):
    exchange = exchange_of(CHAT, answer, asked := asking(stream=True), status=status)
    [again] = replayed(recorded(exchange), request_to(CHAT, asked))
    assert (again.status, again.body) == (status, exchange.received)


def test_a_long_stream_reads_as_its_text_in_a_few_lines():
    chunks = ({"n": n, "choices": [{"delta": {"content": f"word{n} "}}]} for n in range(500))
    text = recorded(exchange_of(CHAT, events(*chunks, sse.DONE)))
    assert "word1 word2 word3" in text
    assert text.count("\n") < 40


@given(st.lists(st.integers(0, 80), max_size=12))
def test_what_varies_is_found_and_put_back_wherever_a_stream_cuts_it(places):
    def said(password, folder, port):
        return json.dumps({"password": password, "file": f"{folder}/a", "url": f"localhost:{port}/"})

    pieces = cut(said("hunter22", "/tmp/one/two", 4001), places)
    calls = ([{"index": 0, "function": {"arguments": piece}}] for piece in pieces)
    stream = events(*({"choices": [{"delta": {"tool_calls": each}}]} for each in calls), sse.DONE)
    then = placeholders_of({"LP_PASSWORD": "hunter22"}, scratch="/tmp/one/two")
    text = recorded(exchange_of(CHAT, stream, asking("localhost:4001")), sanitizer=then)
    assert "{{env:LP_PASSWORD}}" in text and "hun" not in text and "r22" not in text
    now = placeholders_of({"LP_PASSWORD": 'an"other'}, scratch="/a/longer/folder/than/before")
    [answer] = replayed(text, request_to(CHAT, asking("localhost:51234")), sanitizer=now)
    chunks = payloads.objects_in(payloads.decode(answer.body))
    again = [each["choices"][0]["delta"]["tool_calls"][0]["function"]["arguments"] for each in chunks]
    assert ("".join(again), len(again)) == (said('an"other', "/a/longer/folder/than/before", 51234), len(pieces))


def test_a_secret_is_also_found_in_pieces_outside_a_delta():
    def chunk(piece):
        logprobs = {"content": [{"token": piece, "bytes": list(piece.encode())}]}
        return {"choices": [{"delta": {"content": piece}, "new_field": piece, "logprobs": logprobs}]}

    stream = events(*map(chunk, ["Type ", "Zq81", "JxW4"]), sse.DONE)
    sanitizer = placeholders_of({"LP_PASSWORD": "Zq81JxW4"})
    text = recorded(exchange_of(CHAT, stream), sanitizer=sanitizer)
    assert "Zq81" not in text and "bytes" not in text
    assert b'"new_field": "Zq81"' in replayed(text, request_to(CHAT), sanitizer=sanitizer)[0].body
    assert "bytes" in recorded(exchange_of(CHAT, stream))


@pytest.mark.parametrize(
    ("environ", "sent", "args"),
    [
        ({"LP_PASSWORD": "password"}, "", {"password": "password"}),
        ({"LP_PASSWORD": 'pa"ss\\word', "LP_PIN_SECRET": "48151623"}, "", {"a": 'pa"ss\\word', "b": 48151623}),
        (
            {"TEST_AGENT_CREDENTIAL_A": '{"host": "shop.example", "token": "t0ken-77"}'},
            "t0ken-77",
            {"a": "shop.example"},
        ),
    ],
)
def test_secrets_in_a_calls_arguments_come_back(environ, sent, args):
    written = json.dumps(args)
    for answer in ({"content": [{"input": args}]}, events({"delta": written[:9]}, {"delta": written[9:]})):
        exchange = exchange_of("/messages", answer, asking(sent))
        text = recorded(exchange, sanitizer=placeholders_of(environ))
        [again] = replayed(text, request_to("/messages", asking(sent)), sanitizer=placeholders_of(environ))
        found = payloads.objects_in(payloads.decode(again.body))
        assert "{{env:" in text
        assert found == [answer] or "".join(each["delta"] for each in found) == written


def test_a_client_may_send_a_secret_back_in_the_chunks_that_it_came_in():
    def history(texts):
        return {"contents": [{"role": "model", "parts": [{"text": text}]} for text in texts]}

    texts = ["Type hunt", "er22 there"]
    stream = events(
        *({"candidates": [{"content": content, "finishReason": "STOP"}]} for content in history(texts)["contents"])
    )
    calls = exchange_of(GEMINI, stream), exchange_of(GEMINI, stream, history(texts))
    text = recorded(*calls, sanitizer=placeholders_of({"LP_PASSWORD": "hunter22"}))
    assert "hunt" not in text
    now = placeholders_of({"LP_PASSWORD": "made-up"})
    answer, _ = replayed(
        text, request_to(GEMINI), request_to(GEMINI, history(["Type made", "-up there"])), sanitizer=now
    )
    assert b'"Type made"' in answer.body and b'"-up there"' in answer.body


@pytest.mark.parametrize("stored", ["{}", '{{"username": "ada", "password": "{}"}}'])
def test_a_credential_comes_back_only_to_an_agent_that_has_sent_it(stored):
    def holding(password):
        return placeholders_of({"TEST_AGENT_CREDENTIAL_SHOP": stored.format(password)})

    text = recorded(
        exchange_of(CHAT, completion("slack-water"), asking("Use slack-water")), sanitizer=holding("slack-water")
    )
    assert "slack" not in text
    assert (
        b'"high-water"'
        in replayed(text, request_to(CHAT, asking("Use high-water")), sanitizer=holding("high-water"))[0].body
    )
    text = recorded(exchange_of(CHAT, completion("slack-water")), sanitizer=holding("slack-water"))
    assert b"high-water" not in replayed(text, request_to(CHAT), sanitizer=holding("high-water"))[0].body


def test_a_secret_that_is_a_number_is_hidden_and_comes_back_as_one():
    def turn(pin):
        return {"role": "model", "parts": [{"functionCall": {"name": "enter", "args": {"pin": pin}}}]}

    exchange = exchange_of(GEMINI, {"candidates": [{"content": turn(48151623)}]}, {"contents": [turn(48151623)]})
    text = recorded(exchange, sanitizer=placeholders_of({"LP_PASSWORD": "48151623"}))
    assert "48151623" not in text
    now = placeholders_of({"LP_PASSWORD": "998877"})
    [answer] = replayed(text, request_to(GEMINI, {"contents": [turn(998877)]}), sanitizer=now)
    assert json.loads(answer.body) == {"candidates": [{"content": turn(998877)}]}


def test_text_that_only_ends_like_the_start_of_a_secret_is_kept_as_it_is():
    environ = {"LP_PASSWORD": "postgres", "LP_TOKEN": "sk-0123456789abcdef"}
    said = "Read the full post... with sk-0123456789..."
    text = recorded(exchange_of(CHAT, completion(said), asking(said)), sanitizer=placeholders_of(environ))
    assert "Read the full post... with {{env:LP_TOKEN}}..." in text and "0123" not in text


def format_1(request, reply):
    text = json.loads(recorded(exchange_of(CHAT, reply)))
    return json.dumps(
        text | {"format": 1, "calls": [{"path": CHAT, "request": request, "status": 200, "reply": reply}]}
    )


@pytest.mark.parametrize("label", ["prompt_cache_key", "client_metadata", "metadata", "user", "safety_identifier"])
def test_a_label_of_the_session_is_not_compared(label):
    then = asking("Hello", **{label: "session-1"})
    text = recorded(exchange_of(CHAT, completion(), then))
    assert "session-1" not in text
    for recording in (text, format_1(then, completion())):
        assert replayed(recording, request_to(CHAT, then | {label: {"other": 2}}))[0].status == 200
        with pytest.raises(ReplayMismatch, match="the request differs"):
            replayed(recording, request_to(CHAT, then | {"tools": [{label: "session-1"}]}))


def test_format_1_becomes_a_stream_and_refuses_the_paths_that_were_refused_then():
    text = format_1(asked := asking("Hello", stream=True), completion())
    [answer] = replayed(text, request_to(CHAT + "?api-version=1", asked))
    assert exchange_of(CHAT, answer.body).outcome.reply.text == "Oslo" and answer.body.endswith(b"[DONE]\n\n")
    with pytest.raises(NoSuchPath):
        replayed(text, request_to("/embeddings"))


@pytest.mark.parametrize(
    ("path", "now"),
    [
        (CHAT, asking("a", "b", seed=True)),
        (CHAT, asking("a", "b", "c", seed=1)),
        (CHAT, asking("a", seed=1)),
        (CHAT, asking("b", "a", seed=1)),
        (CHAT, asking("a", "b", seed=1, tools=[])),
        (CHAT, asking("a", "b")),
        (CHAT + "?mode=other", asking("a", "b", seed=1)),
        ("/openai/deployments/d" + CHAT, asking("a", "b", seed=1)),
    ],
)
def test_any_other_difference_is_a_mismatch(path, now):
    with pytest.raises(ReplayMismatch, match="the request differs"):
        replayed(recorded(exchange_of(CHAT, completion(), asking("a", "b", seed=1))), request_to(path, now))


def test_a_reply_that_broke_off_or_was_left_does_so_again():
    async def hear(chunks):
        assert await anext(chunks) == start
        await asyncio.wait_for(anext(chunks), 0.01)

    start = events({"choices": [{"delta": {"content": "Os"}}]})
    left, broken = (exchange_of(CHAT, start, asking(word), whole=False) for word in ("left", "broken"))
    broken.refuse(Refusal(502, "broke off"))
    answers = replayed(recorded(left, broken), *(request_to(CHAT, asking(word)) for word in ("left", "broken")))
    for answer, ending in zip(answers, (TimeoutError, Refusal), strict=True):
        with pytest.raises(ending):
            asyncio.run(hear(answer.body))


@pytest.mark.parametrize(
    "damage",
    [
        ('"text": 0', '"text": 7'),
        ('"lengths": [1, 1]', '"lengths": ["1", 1]'),
        ('"lengths": [1, 1]', '"lengths": 1'),
        ('"at": ["data"', '"at": ["date"'),
        ('"texts": ["ab"]', '"texts": [1]'),
        ('"events"', '"event"'),
        ('"status": 200', '"status": 200, "end": "soon"'),
        ('"status": 200', '"status": 200, "method": 1'),
    ],
)
def test_a_damaged_stream_is_named_with_its_line(damage):
    text = recorded(exchange_of(CHAT, events({"delta": "a"}, {"delta": "b"})))
    with pytest.raises(SetupError, match=r"a\.json:\d\d: is damaged at calls/0"):
        parse_recording(text.replace(*damage), Path("a.json"))
