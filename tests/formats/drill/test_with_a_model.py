"""`semantic`, triage, and drills that start the agent."""

import json

import pytest
from harness import COMMAND, completion, processes_in, sh, step

POLITE = ("semantic", "The text is polite")


def verdict(holds):
    return json.dumps({"reason": "It says so.", "holds": holds})


@pytest.mark.parametrize("provider", ["gemini", "openai_compatible"])
def test_semantic_is_live_and_can_be_scripted(suite, provider):
    answers = {"yes": verdict(True), "no": verdict(False), "unclear": verdict("probably"), "prose": "Yes!"}
    for name, text in answers.items():
        suite.drill(name, sh("echo Thank you", POLITE))
        suite.turns(f"drill/{name}", [{"expect": "is polite.*Thank you", "text": text}])
    suite.run(env={"LP_PROVIDER": provider}).expect(1, "| It says so.")
    scripted = {"yes": None, "no": "FAIL fails at step 1: the model finds", "unclear": "ERROR", "prose": "ERROR"}
    suite.expect_cases(
        {f"drill/{n}": "SKIP" for n in answers} | {f"drill/{n}@scripted": v for n, v in scripted.items()}
    )


def test_semantic_is_metered_recorded_and_never_shown_a_secret(suite):
    suite.write("text", "Thank you")
    suite.drill("a", sh("cat text; echo {{CREDENTIAL:api}}", POLITE))
    suite.env["TEST_AGENT_CREDENTIAL_API"] = "plain-t0ken"
    with suite.provider(lambda request: request.reply(completion(verdict(True), 500))) as provider:
        suite.run("--direct", env={"MAX_TOKENS": "400"}).expect(1, "used 500 tokens, over the ceiling")
        suite.run("record").expect(0, "Recorded 1 call")
    assert b"t0ken" not in provider.seen[0].body
    suite.run("deterministic").expect(0, "PASS: drill/a@recorded")
    suite.write("text", "Go away")
    suite.run("deterministic").expect(1, "the request differs")
    with suite.provider(lambda request: request.reply({"error": {"message": "bad key"}}, 401)):
        suite.run("live").expect(2, "the provider failed")


def test_on_fail_triage_runs_triage_without_the_flag(suite):
    suite.drill("asks", sh("false", ("exit_code", "0")), on_fail="triage")
    suite.drill("plain", sh("false", ("exit_code", "0")))
    triage_result = json.dumps({"category": "bug", "confidence": 0.9})
    with suite.provider(lambda request: request.reply(completion(triage_result))) as provider:
        suite.run().expect(1, "Triage, the opinion of m: bug", "2 failed")
    assert len(provider.seen) == 1


def test_what_goes_wrong_with_the_agent_comes_first_and_it_is_always_stopped(suite):
    suite.agent("""
        print(say(task), flush=True)
        if task == "crash": sys.exit(3)
        if task != "fine": time.sleep(100)
    """)
    for name, middle in (("fine", "true"), ("crash", "true"), ("slow", "true"), ("abandoned", "sleep 0.5; false")):
        start = step("agent_start", task=name, turns=[{"text": "Oslo", "usage": {"input": 7, "output": 1}}])
        suite.drill(
            name, start, sh(middle), step("agent_wait", ("contains", "Oslo"), timeout=2 if name == "slow" else 60)
        )
    suite.run("deterministic").expect(1)
    messages = {"crash": "FAIL exited with code 3", "slow": "had not finished after 2 s", "abandoned": "at step 2"}
    suite.expect_cases({f"drill/{name}@scripted": messages.get(name) for name in ("fine", *messages)})
    assert suite.cases["drill/fine@scripted"]["tokens"] == 8
    assert not processes_in(suite.root)


@pytest.fixture
def round_trip(suite):
    suite.copy_example("opencode/round-trip")
    return suite


def test_the_round_trip_passes_scripted_and_through_the_live_route(round_trip):
    command = json.dumps([COMMAND, "model", "--turns", "scripts/turns/drill/answer.json", "--port", "9000"])
    settings = round_trip.read("test-agent.toml")
    round_trip.write("test-agent.toml", f"{settings}[[services]]\ncommand = {command}\nready = {{ port = 9000 }}\n")
    ran = round_trip.run("--sealed", env={"LP_BASE_URL": "http://127.0.0.1:9000"}).expect(0)
    assert ran.verdicts == {"drill/answer": "PASS", "drill/answer@scripted": "PASS"}
    assert not processes_in(round_trip.outside)


def test_the_round_trip_fails_when_the_page_stops_sending_the_answer(round_trip):
    round_trip.write(
        "plugin/question.html", round_trip.read("plugin/question.html").replace("form.answer.value", '"?"')
    )
    round_trip.run("deterministic", "--sealed").expect(1, "fails at hear_the_agent: the output lacks 'Petrel-")


def test_what_needs_a_model_and_has_none_is_not_passed_over_in_silence(suite):
    suite.drill("plain", sh("true", ("exit_code", "0")))
    suite.drill("asks", sh("echo [1]", POLITE, ("golden", "asks")))
    suite.settings('[case."drill/plain"]\nrequire_tools = ["goto"]')
    suite.run("update-golden", "--dry-run", "drill/asks").expect(2, "no golden was compared")
    suite.run("lint").expect(0, "its rules on tools and turns have no effect")
