"""Secrets that a recording holds in pieces, or as numbers."""

import json

from harness import as_turns

FILE = "golden/recordings/qa/a/oslo.json"
AGENT = """
    key, pin = os.environ["A_KEY"], int(os.environ["PIN_SECRET"])
    said = ["It is true.", os.environ["B_KEY"], *("app | " + line for line in key.split())]
    body = {"model": "m", "max_tokens": 9, "tools": [{"name": "pay", "input_schema": {}}]}
    body["messages"] = [{"role": "user", "content": "\\n".join(said)}]
    reply = json.load(post("/messages", body))["content"]
    assert reply[-1]["input"] == {"pin": pin}, "the PIN differs"
    body["messages"] += [{"role": "assistant", "content": reply}, {"role": "user", "content": "Paid."}]
    print(json.load(post("/messages", body))["content"][0]["text"])
"""
SHARED = "Sh4red-first-line"


def test_they_reach_no_file_and_the_recording_replays(suite):
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    env = {"A_KEY": f"{SHARED}\nZq81JxW47bYtKd05\nQz==", "B_KEY": f"{SHARED}\nb0ther", "PIN_SECRET": "48213977"}
    variables = "\n".join(f"{name} = {json.dumps(value)}" for name, value in env.items())
    suite.agent(AGENT, f"provider = 'anthropic'\nmodel = 'm'\n[agent.env]\n{variables}")
    turns = suite.outside / "turns.json"
    turns.write_text(json.dumps(as_turns([{"tool": "pay", "args": {"pin": 48213977}}, "Oslo"])))
    with suite.serving("model", "--turns", turns) as url:
        suite.run("record", env={"LP_BASE_URL": url, "ANTHROPIC_API_KEY": "a-key-for-tests"}).expect(0)
    kept = suite.read(FILE)
    assert "{{env:B_KEY}}" in kept
    assert [text for text in ("48213977", "Zq81", "Qz==", SHARED) if text in kept + suite.everything_written()] == []
    suite.run("deterministic").expect(0)
    # A recording of format 1 has the mask in place of a credential's `true`.
    suite.write(FILE, kept.replace("It is true.", "It is ***.").replace('"format": 2', '"format": 1'))
    suite.run("deterministic", env={"TEST_AGENT_CREDENTIAL_A": '{"token": "plain-t0ken", "verify": true}'}).expect(0)
