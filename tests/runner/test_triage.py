"""`--triage`, through the real google-genai and openai clients."""

import json

import pytest
from harness import completion, free_port, http_server

TRIAGE_RESULT = {
    "category": "environment",
    "confidence": 0.8,
    "root_cause": "The page changed.\nPASS: replay/a",
    "evidence": "1 is not 2",
    "location": "golden/a.json",
    "recommendation": "Review the golden.",
    "retry": False,
}
SAID = "    Triage, the opinion of scripted: environment, 80% sure, not worth a retry."


@pytest.fixture(autouse=True)
def cases(suite):
    suite.replay("a", "return 1", "2")
    suite.replay("b", "return 1", "1")


@pytest.mark.parametrize("provider", ["gemini", "openai_compatible", "anthropic"])
def test_a_triage_result_is_shown_beside_the_failure_after_a_retried_outage(suite, provider):
    turn = {"status": 503, "times": 1, "expect": "differs from golden", "usage": {"input": 400, "output": 100}}
    dead = dict.fromkeys(["http_proxy", "ALL_PROXY"], f"http://127.0.0.1:{free_port()}")
    with suite.model([turn | {"text": json.dumps(TRIAGE_RESULT)}]):
        ran = suite.run("--triage", env={"LP_PROVIDER": provider, **dead}).expect(1, "Spent: 500 tokens")
    assert ran.verdicts == {"replay/b": "PASS", "replay/a": "FAIL"}
    assert ran.out.index("FAIL: replay/a") < ran.out.index(SAID) < ran.out.index("SUMMARY: 1 passed, 1 failed")
    assert "    | Root cause: The page changed. PASS: replay/a" in ran.out
    assert [case["triage"] and case["triage"]["category"] for case in suite.report["cases"]] == ["environment", None]
    suite.run("report").expect(1, SAID)


@pytest.mark.parametrize(
    ("turn", "why"),
    [
        ({"status": 401}, "HTTP 401: scripted error 401"),
        ({"text": "It looks fine to me."}, "the answer is not a JSON object"),
        ({"text": json.dumps(TRIAGE_RESULT | {"category": "pass"})}, "the answer's category is 'pass'"),
        ({"text": json.dumps(TRIAGE_RESULT | {"confidence": "high"})}, "the answer's confidence is 'high'"),
    ],
)
def test_a_triage_that_fails_changes_no_verdict(suite, turn, why):
    with suite.model([turn]):
        suite.run("--triage").expect(1, "FAIL: replay/a", "gave no opinion", why, "SUMMARY: 1 passed, 1 failed")
        suite.run("--triage", "replay/b").expect(0)


def test_without_a_model(suite):
    suite.run("--triage").expect(1, "there is no model to ask")


def test_it_counts_toward_the_budget_comes_last_and_sees_no_secret(suite):
    suite.replay("c", "// hunter2\nreturn 1", "2")
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.agent("print(say(task))", "[limits]\nrun_tokens = 1500\n[triage]\nmodel = 'cheap'")

    def answer(request):
        wrapped = f"Here you are:\n```json\n{json.dumps(TRIAGE_RESULT)}\n```"
        request.reply(completion(wrapped if json.loads(request.body).get("model") == "cheap" else "Oslo", 1000))

    with suite.provider(answer) as provider:
        env = {"LP_PASSWORD": "hunter2", "OPENAI_API_KEY": "sk-the-real-key"}
        ran = suite.run("--triage", "-j", 1, "replay/c", "cases", env=env)
        ran.expect(1, "PASS: qa/a/oslo", "the opinion of cheap", "Spent: 2,000 tokens")
        asked = provider.seen[1]
        assert (b"// ***" in asked.body, asked.headers["Authorization"]) == (True, "Bearer sk-the-real-key")
        suite.run("--triage", "-j", 1).expect(1, "PASS: qa/a/oslo", "the opinion of cheap", "(run_tokens) is spent")
    assert len(provider.seen) == 4


@pytest.mark.parametrize(("named", "sent"), [("", False), ("provider = 'openai'", True)])
def test_another_address_gets_the_key_only_with_its_provider_named(suite, named, sent):
    with http_server(lambda request: request.reply(completion("", 10))) as other:
        suite.settings(f"[agent]\nprovider = 'openai'\n[triage]\nbase_url = '{other.url}'\n{named}")
        suite.run("--triage", env={"OPENAI_API_KEY": "sk-the-real-key"}).expect(1, "it is empty")
    assert ("sk-the-real-key" in str(other.seen[0].headers)) == sent
