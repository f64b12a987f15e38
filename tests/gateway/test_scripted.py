"""`ID@scripted`, with the real agent."""

import json

import pytest
from harness import sealed


@pytest.fixture
def read(suite):
    suite.write("fixtures/a.html", "<h1>Town: Oslo</h1>")
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    return {"tool": "markdown", "args": {"url": f"{suite.url}/a.html"}}


ANSWER = {"text": {"$extract": r"Town: (\w+)", "group": 1}}


def test_it_is_a_deterministic_case_beside_the_live_one(suite, read):
    suite.turns("qa/a/oslo", [read, {"text": {"$file": "answer.txt"}}])
    suite.write("scripts/turns/qa/a/answer.txt", "Oslo")
    suite.settings("[case.'qa/a/oslo']\ntags = ['both']\n[case.'*@scripted']\ntags = ['one']")
    assert [(case["id"], case["layer"], case["tags"]) for case in suite.listed("qa/a/oslo")] == [
        ("qa/a/oslo", "live", ["both"]),
        ("qa/a/oslo@scripted", "deterministic", ["one", "both"]),
    ]
    ran = suite.run().expect(0, "SUMMARY: 1 passed, 0 failed, 1 skipped")
    assert "warning" not in ran.err
    suite.run("deterministic", "scripts/turns/qa/a/answer.txt", env={"MAX_TOKENS": "50"}).expect(1, "over the ceiling")


@pytest.mark.parametrize(
    ("turns", "message"),
    [
        ([ANSWER], "turn 0: $extract 'Town: (\\\\w+)' finds nothing"),
        ([{"tool": "teleport"}, ANSWER], "turn 0: the agent did not offer the tool 'teleport'"),
        (["read"], "turn 1: the agent made a call after the last turn"),
        (["read", ANSWER, {"text": "more"}], "turn 2: the agent stopped without asking for it"),
        (["read", ANSWER | {"expect": "City"}], "turn 1: the newest tool result or user message does not match"),
    ],
)
def test_a_mismatch_fails_at_its_turn(suite, read, turns, message):
    suite.turns("qa/a/oslo", [read if turn == "read" else turn for turn in turns])
    ran = suite.run("deterministic")
    ran.expect(1, f"FAIL: qa/a/oslo@scripted departs from scripts/turns/qa/a/oslo.json at {message}")


def test_an_agent_that_never_asks_does_not_pass(suite, read):
    suite.turns("qa/a/oslo", [{"when": ".", "text": "Oslo"}])
    suite.fake_agent('print("Oslo"); usage()')
    suite.run("deterministic").expect(1, "the agent never called the model")


def test_a_regex_that_never_ends(suite, read):
    suite.turns("qa/a/oslo", [{"text": {"$extract": "(a+)+b"}}])
    suite.write("cases/a.tsv", f"{'a' * 60}\tOslo\n")
    suite.run("deterministic").expect(1, "at turn 0: a regex timed out")


@pytest.mark.parametrize(
    ("settings", "flags", "provider"),
    [
        ("provider = 'anthropic'", [], "openai_compatible"),
        ("provider = 'anthropic'", ["--sealed"], "anthropic"),
        ("provider = 'ollama'", ["--sealed"], "openai_compatible"),
        ("scripted_provider = 'gemini'", [], "gemini"),
    ],
)
def test_its_provider_makes_no_outside_call_and_it_gets_no_real_key(suite, read, settings, flags, provider):
    sealed()
    suite.turns("qa/a/oslo", [ANSWER])
    suite.settings(f"[agent]\n{settings}")
    suite.fake_agent('note("provider", flag("--provider")); note("env", json.dumps(dict(os.environ)))')
    suite.run("deterministic", *flags).expect(1)
    assert suite.notes("provider") == [provider]
    assert "a-key-for-tests" not in json.loads(suite.notes("env")[0]).values()


def test_it_reaches_no_public_site(suite, read):
    suite.turns(
        "qa/a/oslo", [{"tool": "goto", "args": {"url": "https://shop.invalid/a?b"}}, {"expect": "404", "text": "Oslo"}]
    )
    suite.run("deterministic").expect(0, "    404: https://shop.invalid/a?b (this request is not frozen)")


def test_a_bad_script_stops_the_run_before_any_case(suite, read):
    suite.write("scripts/turns/qa/a/oslo.json", '[\n{"txet": "a"}]')
    suite.write("scripts/turns/qa/a/olso.json", "[]")
    ran = suite.run().expect(
        2, "oslo.json:2: unknown key 'txet'", "has no live case qa/a/olso; did you mean qa/a/oslo?"
    )
    assert ran.out == ""
