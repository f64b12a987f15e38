"""What is held and stored grows with the distinct content of a conversation."""

import json
from itertools import pairwise

import pytest
from harness import completion
from harness.exchanges import exchange_of, recorded, replayed, request_to
from hypothesis import given
from hypothesis import strategies as st

from test_agent.core import limits
from test_agent.gateway.interning import Pool, TooDeep
from test_agent.gateway.recordings import masks
from test_agent.gateway.transcript import transcript

CHAT = "/chat/completions"

values = st.recursive(
    st.none() | st.booleans() | st.sampled_from([1, 12, 1.0, 1e30, -0.0, 10**30]) | st.text('a"\\ø😀]}', max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=6,
)


def loaded(data):
    try:
        body = json.loads(data.decode())
    except ValueError:
        return None
    return body if isinstance(body, dict) else None


@given(st.lists(values, min_size=1, max_size=4), st.sampled_from([None, 1]), st.data())
def test_any_split_of_any_request_reads_as_json_does_whatever_came_before(parts, indent, data):
    pool, part = Pool(), st.sampled_from(parts)
    for _ in range(3):
        body = data.draw(st.dictionaries(st.sampled_from("abc"), part | st.lists(part, max_size=4)))
        sent = json.dumps(body, indent=indent, ensure_ascii=False).encode()
        at = data.draw(st.integers(0, len(sent)))
        sent = data.draw(st.sampled_from([sent, sent[:at], sent[:at] + b"," + sent[at:], sent[:at] + sent[at + 1 :]]))
        cuts = sorted(data.draw(st.lists(st.integers(0, len(sent)))))
        chunks = [sent[start:end] for start, end in pairwise([0, *cuts, len(sent)])]
        if (expected := loaded(sent)) is None:
            with pytest.raises(ValueError):
                pool.parse(chunks, CHAT)
        else:
            assert json.dumps(pool.parse(chunks, CHAT)) == json.dumps(expected)


@pytest.mark.parametrize("depth", [limits.NESTING, 100_000])
def test_nesting_is_limited(depth):
    assert Pool().parse([b'{"a": ' + b"[" * (limits.NESTING - 1) + b"]" * (limits.NESTING - 1) + b"}"], CHAT)
    with pytest.raises(TooDeep):
        Pool().parse([b'{"a": ' + b"[" * depth + b"]" * depth + b"}"], CHAT)


def page(number):
    return "\n".join(f"Line {line} of page {number}, with some more words." for line in range(50))


def history(turn):
    pairs = ([{"role": "assistant", "content": "Next."}, {"role": "user", "content": page(n)}] for n in range(turn + 1))
    return [message for pair in pairs for message in pair]


SHAPES = {
    "all of it": lambda turn: [history(turn)],
    "under a prompt that changes": lambda turn: [[{"role": "system", "content": f"Step {turn}"}, *history(turn)]],
    "its second half": lambda turn: [history(turn)[turn // 2 * 2 :]],
    "with a mark on the newest": lambda turn: [[*history(turn)[:-1], history(turn)[-1] | {"cache_control": {}}]],
    "beside other calls": lambda turn: [history(turn), [{"role": "user", "content": f"Sum up {turn}"}]],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_page_is_held_and_written_once_when_the_agent_resends(shape):
    pool, turns = Pool(), 40
    bodies = [{"messages": messages} for turn in range(turns) for messages in SHAPES[shape](turn)]
    exchanges = [exchange_of(CHAT, completion(), body, pool=pool) for body in bodies]
    text, distinct = recorded(*exchanges), turns * len(page(0))
    assert pool.size < 2 * distinct
    assert len(text) < 2 * distinct
    assert len(json.dumps(transcript(exchanges))) < 2 * distinct
    assert len(replayed(text, *(request_to(CHAT, body) for body in bodies))) == len(bodies)


def test_a_reply_that_comes_back_in_chunks_is_joined_once():
    pool, chunks = Pool(), [{"role": "model", "parts": [{"text": page(number)}]} for number in range(2)]
    bodies = ({"contents": [*chunks, {"parts": [{"text": word}]}]} for word in ("one", "two"))
    first, second = (request_to("/models/m:generateContent", body, pool=pool).conversation for body in bodies)
    assert first.messages[0].text == page(0) + page(1)
    assert first.messages[0].text is second.messages[0].text


def test_a_history_that_is_one_growing_text_is_written_once():
    texts = ("\n".join(map(page, range(turn + 1))) + "\nGo on." for turn in range(40))
    bodies = [{"messages": [{"role": "user", "content": text}]} for text in texts]
    text = recorded(*(exchange_of(CHAT, completion(), body) for body in bodies))
    assert text.count("Line 7 of page 3,") == 1
    assert len(replayed(text, *(request_to(CHAT, body) for body in bodies))) == len(bodies)


def test_a_message_that_needs_a_mask_is_masked_once(monkeypatch):
    def bodies(port):
        return [
            {"messages": [{"role": "user", "content": f"{n} localhost:{port}"} for n in range(t)]} for t in range(30)
        ]

    masked, real, pool = [], masks.masked, Pool()
    monkeypatch.setattr(masks, "masked", lambda patterns, parts: masked.extend(parts) or real(patterns, parts))
    text = recorded(*(exchange_of(CHAT, completion(), body) for body in bodies(4001)))
    replayed(text, *(request_to(CHAT, body, pool=pool) for body in bodies(4002)))
    assert len(masked) == 2 * 29


def test_the_limit_on_an_attempt_counts_what_is_resent_once(suite):
    """The requests come to more than the limit of 1 GB."""
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.agent("""
        body = json.dumps({"messages": [{"role": "user", "content": str(n) * 500_000} for n in range(10, 40)]}).encode()
        for _ in range(37):
            answer = post("/chat/completions", body).read()
        print(answer)
    """)

    def answer(request):
        request.body = b""
        request.reply(completion())

    with suite.provider(answer):
        suite.run().expect(0, "in 37 calls")
