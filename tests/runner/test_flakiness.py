"""Retries, repeats, groups and `--failed`."""

import time

import pytest

QUICK = "[case.'*']\nretry_pause = 0"


def attempts(suite):
    return {name[5:]: [each["verdict"] for each in case["attempts"]] for name, case in suite.cases.items()}


def test_a_pass_on_retry_is_flaky_after_a_pause_and_every_attempt_is_kept_and_paid_for(suite):
    with suite.answering({"x": ["Bergen", "Oslo"]}):
        started = time.monotonic()
        ran = suite.run("--retries", 3)
    assert time.monotonic() - started > 5
    ran.expect(0, "FLAKY: qa/a/x passed after a failed attempt", "2,000 tokens)", "SUMMARY: 1 passed, 0 failed")
    ran.expect(0, 'Attempt 1 gave an answer that lacks "Oslo"', "    | Bergen")
    assert attempts(suite) == {"x": ["FAIL", "PASS"]}
    assert (suite.last_run / "attempts/qa/a/x/attempt-1/agent-stdout.txt").read_text() == "Bergen\n"
    assert suite.report["spent"]["tokens"] == 2000


@pytest.mark.parametrize(("flags", "made"), [([], 3), (["--retries", 0], 1), (["--retries", 1], 2)])
def test_there_is_one_retry_count(suite, flags, made):
    with suite.answering({"x": ["Bergen"]}, QUICK + "\nretries = 2") as provider:
        suite.run(*flags).expect(1)
    assert len(provider.seen) == made


def test_an_outage_beside_a_regression(suite):
    rows = {"down": [503], "worse": ["Bergen"], "both": ["Bergen", 503], "back": [503, "Oslo"]}
    with suite.answering(rows, QUICK):
        ran = suite.run("--retries", 1).expect(1, "SUMMARY: 1 passed, 3 failed", "HTTP 503: status 503")
        assert list(map(ran.verdicts.get, (f"qa/a/{name}" for name in rows))) == ["ERROR", "FAIL", "FAIL", "FLAKY"]
        assert [case["cause"] for case in suite.report["cases"]] == ["provider", "agent", "agent", None]
        assert suite.cases["qa/a/back"]["tokens"] == 1000
        suite.run("-k", "down").expect(2)


def test_a_blown_ceiling_and_a_setup_error_are_not_retried(suite):
    with suite.answering({"x": ["Oslo"]}, QUICK):
        suite.run("--retries", 2, env={"MAX_TOKENS": "999"}).expect(1)
        assert attempts(suite) == {"x": ["FAIL"]}
        suite.write("broken", "no program").chmod(0o755)
        suite.settings("[agent]\ncommand = ['./broken', '{task}']")
        suite.run("--retries", 2).expect(2, "could not be run: cannot start")
        assert attempts(suite) == {"x": ["ERROR"]}


def test_a_refused_key_is_not_retried_and_stops_the_other_live_cases(suite):
    suite.turns("qa/a/y", [{"text": "Oslo"}])
    with suite.answering({"x": [401], "y": ["Oslo"]}, QUICK) as provider:
        ran = suite.run("--retries", 2, "-j", 1).expect(2, "ERROR: qa/a/y was not run: the provider refused the key")
    assert (len(provider.seen), ran.verdicts["qa/a/y@scripted"]) == (1, "PASS")


@pytest.mark.parametrize(
    ("error", "refused"),
    [
        ("HTTP 400: API key not valid. Please pass a valid API key.", True),
        ("Request failed: HTTP 401: no", True),
        ("HTTP 403: Your API key was reported as leaked.", True),
        ("HTTP 403: this input was flagged", False),
        ("HTTP 400: the request is too long", False),
        ("HTTP 429: quota exceeded for this API key, invalid key tier", False),
    ],
)
def test_what_counts_as_a_refused_key(error, refused):
    from test_agent.agents.providers import refuses_the_key

    assert refuses_the_key(error) == refused


@pytest.mark.parametrize(
    ("answers", "flags", "code", "line"),
    [
        (["Oslo"], [], 0, "PASS: qa/a/x passed 3 of 3 (100%)"),
        (["Oslo", "no", "Oslo"], ["--min-pass", 2], 0, "FLAKY: qa/a/x passed 2 of 3 (67%)"),
        (["Oslo", "no", "Oslo"], [], 1, "FAIL: qa/a/x passed 2 of 3 (67%), short of 3: it gave an answer that lacks"),
        (["Oslo", "no"], ["--min-pass", 2], 1, "FAIL: qa/a/x passed 1 of 3 (33%)"),
        (["Oslo", 503, "no"], ["--min-pass", 2], 2, "ERROR: qa/a/x passed 1 of 3 (33%)"),
        (["no", "no", 503], ["--min-pass", 2], 1, "FAIL: qa/a/x passed 0 of 3 (0%)"),
    ],
)
def test_repeats_measure_with_retries_off(suite, answers, flags, code, line):
    with suite.answering({"x": answers}, "[case.'*']\nretries = 5") as provider:
        suite.run("--repeat", 3, *flags).expect(code, line)
    assert len(provider.seen) == 3


@pytest.mark.parametrize("flags", [["--min-pass", 1], ["--repeat", 2, "--min-pass", 3], ["--repeat", 0]])
def test_counts_that_make_no_sense(suite, flags):
    suite.replay("a", "return 1", "1")
    assert suite.run(*flags).expect(2).out == ""


def test_failed_reruns_what_failed_last(suite):
    for name, golden in (("a", "1"), ("b", "2"), ("c", "2"), ("before", "1")):
        suite.replay(name, "return 1", golden)
    suite.settings("[case.'replay/b*']\ngroup = 'b'")
    suite.run("--failed").expect(2, "--failed needs an earlier run")
    suite.run().expect(1)
    suite.run("replay/a").expect(0)
    assert suite.run("--failed").expect(1).verdicts.keys() == {"replay/b", "replay/before", "replay/c"}
    suite.run("update-golden", "-y", "replay/b").expect(0)
    suite.run("--failed").expect(1, "2 passed, 1 failed")
    suite.write("golden/c.json", "1")
    suite.run("--failed").expect(0, "SUMMARY: 1 passed, 0 failed")
    suite.run("--failed").expect(0, "No selected case failed", "SUMMARY: 0 passed, 0 failed")


def test_a_group_runs_in_order_and_one_at_a_time(suite):
    suite.write("cases/a.tsv", "".join(f"{name}\t{name}\n" for name in "xyz"))
    suite.settings("[case.'*']\ngroup = 'shop'")
    suite.fake_agent('t = flag("--task"); note("order", t); time.sleep(0.3); note("order", t); print(t); usage()')
    suite.run("-j", 3).expect(0)
    assert "".join(suite.notes("order")) == "xxyyzz"
