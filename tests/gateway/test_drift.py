"""What a replay ignores, how it shows a difference, and the settings that it suggests."""

import tomllib

import pytest
from harness import completion, load
from harness.exchanges import answers_of, asking, exchange_of, recorded, recorded_model, replayed, request_to
from hypothesis import given
from hypothesis import strategies as st

from test_agent.core.text import changed_words
from test_agent.gateway.backend import ReplayMismatch
from test_agent.gateway.recordings.drift import settings_to_hide
from test_agent.matchers import json_path

CHAT = "/chat/completions"


def passes(then, now, path=CHAT, **options):
    try:
        return bool(replayed(recorded(exchange_of(path, completion(), then)), request_to(path, now), **options))
    except ReplayMismatch:
        return False


def suggested(then, now):
    model = recorded_model(recorded(exchange_of(CHAT, completion(), then)), tolerant=True)
    answers_of(model, request_to(CHAT, now))
    settings = tomllib.loads("\n".join(settings_to_hide([(each.old, each.new) for each in model.drifts])))
    return {"mask": settings.get("mask", ()), "ignore": list(map(json_path.parse, settings.get("ignore", ())))}


@pytest.mark.parametrize(
    "line",
    ["Run {} has begun", "id={}", "{} is the run", "(it's \\ [{}])", "{}", "a/b?run={}&x=1", "On {} and {}", "\tø: {}"],
)
@pytest.mark.parametrize("values", [("17", "18", "2045"), ("9f3a-c1", "0b7e-22", "ab4d-ef"), ("7:01", "7:02", "12:59")])
def test_the_suggested_mask_covers_the_next_run_and_no_other_change(line, values):
    first, second, third = (asking(f"Price: 5\n{line.replace('{}', value)}\nThe end") for value in values)
    settings = suggested(first, second)
    assert not passes(first, third)
    assert passes(first, third, **settings)
    assert not passes(first, asking(third["messages"][0]["content"].replace("Price: 5", "Price: 6")), **settings)


def test_a_field_that_varies_whole_gets_a_path():
    def request(seed):
        return {"messages": [{"role": "user", "content": "a", "sent": seed}], "seed": seed, "run": f"r{seed}"}

    settings = suggested(request(1), request(2))
    assert settings == {"mask": (), "ignore": [("messages", None, "sent"), ("run",), ("seed",)]}
    assert passes(request(1), request(3), **settings)
    assert not passes(request(1), request(3) | {"model": "other"}, **settings)


@pytest.mark.parametrize("now", ["It is much too late", "It is late\nAnd dark"])
def test_what_was_reworded_gets_no_setting(now):
    assert suggested(asking("It is late"), asking(now)) == {"mask": (), "ignore": []}


@pytest.mark.parametrize(
    ("path", "holding"),
    [
        (CHAT, lambda schema: {"messages": [], "response_format": schema}),
        ("/responses", lambda schema: {"input": [], "text": {"format": schema}}),
        ("/responses", lambda schema: {"input": [{"type": "additional_tools", "tools": [schema]}]}),
        ("/messages", lambda schema: {"messages": [], "output_config": {"format": schema}}),
        ("/models/m:generateContent", lambda schema: {"contents": [], "generationConfig": {"responseSchema": schema}}),
    ],
)
def test_tools_covers_the_schema_of_the_reply_and_the_estimate_counts_it(path, holding):
    then, now = holding({"name": "a"}), holding({"name": "a" * 401})
    assert not passes(then, now, path)
    assert passes(then, now, path, ignore=["tools"])
    assert not passes(then, now | {"temperature": 1}, path, ignore=["tools"])
    assert request_to(path, now).conversation.size - request_to(path, then).conversation.size == 100


def test_the_estimate_counts_the_tools():
    tools = [{"function": {"name": "a", "description": "x" * 4000}}]
    assert 1000 < request_to(CHAT, asking("a", tools=tools)).conversation.size < 1020


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("tool", "unknown part 'tool'; did you mean 'tools'?"),
        (".", "which is the whole request"),
        (".a..b", "which is not a path"),
    ],
)
def test_a_bad_entry_of_ignore(folder, written, message):
    folder.write("scripts/a.js", "")
    folder.settings(f'[recordings]\nignore = ["{written}"]')
    load(folder).expect_errors("test-agent.toml:2: ignore", message)


values = st.recursive(st.integers(), lambda x: st.lists(x, max_size=3) | st.dictionaries(st.sampled_from("ab"), x))


@given(values, st.lists(st.sampled_from(["a", "b", None]), min_size=1, max_size=3).map(tuple))
def test_a_path_is_gone_and_a_value_without_it_is_not_copied(value, path):
    rest = json_path.without(value, path)
    assert list(json_path.values_at(rest, path)) == []
    assert (rest is value) == (list(json_path.values_at(value, path)) == [])


@given(st.text("ab1 ."), st.text("ab1 ."))
def test_changed_words_lose_nothing(old, new):
    before, was, now, after = changed_words(old, new)
    assert (before + was + after, before + now + after) == (old, new)


def test_each_changed_line_of_a_long_text_is_shown_with_its_neighbours():
    then = "x" * 500 + " Founded 1987 " + "y" * 500 + "\nsame" * 50 + "\nBerths: 46"
    now = then.replace("87", "88").replace("46", "47")
    with pytest.raises(ReplayMismatch) as raised:
        replayed(recorded(exchange_of(CHAT, completion(), asking(then))), request_to(CHAT, asking(now)))
    assert [row.new for row in raised.value.diff] == [f'"…{"x" * 21} Founded 1988 {"y" * 29}…"', '"Berths: 47"']
