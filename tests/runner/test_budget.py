import json
import threading
import time

import pytest
from harness import completion, load

PRICE = "[prices.m]\ninput = 100\noutput = 200\n"  # 1,000 tokens cost $0.10
FIVE = {name: ["Oslo"] for name in "vwxyz"}


def test_cost_comes_from_genai_prices_with_cached_tokens_at_their_own_rate(suite):
    from genai_prices import Usage, calc_price

    usage = {"promptTokenCount": 100_000, "cachedContentTokenCount": 40_000, "thoughtsTokenCount": 1000}
    listed = Usage(input_tokens=100_000, cache_read_tokens=40_000, output_tokens=1000)
    usd = float(calc_price(listed, "gemini-3.6-flash").total_price)
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.turns("qa/a/oslo", [{"text": "Oslo"}])
    suite.agent('post("/v1beta/models/gemini-3.6-flash:generateContent", {"contents": []}).read(); print("Oslo")')
    with suite.provider(lambda request: request.reply({"usageMetadata": usage}), "gemini"):
        ran = suite.run().expect(0, f"    Cost: ${usd:.4f}", f"Spent: 101,000 tokens, cost ${usd:.4f}")
    assert ran.out.count("Cost:") == 1
    assert [case["usd"] for case in suite.report["cases"]] == [pytest.approx(usd), 0]
    assert suite.report["usd"] == pytest.approx(usd)


def test_without_the_gateway_the_agents_own_figures_are_priced(suite):
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.settings(PRICE + "cached = 0")
    suite.fake_agent('print("Oslo"); usage("$usage input=3000 cached=2000 cache_creation=0 output=500")')
    suite.run("--direct", env={"LP_MODEL": "m"}).expect(0, "Cost: $0.20")


def test_an_unknown_price_is_unknown_and_an_error_under_a_dollar_budget(suite):
    with suite.answering({"x": ["Oslo"]}, "[limits]\nmonth_usd = 5") as provider:
        ran = suite.run().expect(0, "Cost: unknown", "cost unknown", "month_usd cannot be checked")
        assert "$0" not in str(ran)
        assert suite.report["usd"] is suite.cases["qa/a/x"]["usd"] is None
        suite.agent("print(say(task))", "[limits]\nrun_usd = 5")
        suite.run().expect(2, "the price of m is unknown, so run_usd cannot be enforced", '[prices."m"]')
        assert len(provider.seen) == 1
        suite.agent("print(say(task))", "[limits]\nrun_usd = 5\n[prices.m]\ninput = 0\noutput = 0")
        suite.run().expect(0, "Cost: $0.00")


def test_a_second_model_without_a_price_stops_a_run_under_a_dollar_budget(suite):
    with suite.answering(FIVE) as provider:
        suite.agent("print(say(task, model='other'))", PRICE + "[limits]\nrun_usd = 5")
        ran = suite.run("-j", 1).expect(2, "was not run: an attempt's cost is unknown", "0 passed, 5 failed")
        ran.expect(2, "ERROR: qa/a/v could not be judged: an attempt's cost is unknown")
        suite.agent("while True: ask(task, model='other')", PRICE + "[limits]\nrun_usd = 5")
        suite.run("qa/a/v").expect(2, "was stopped: an attempt's cost is unknown")
    assert len(provider.seen) == 2


def test_a_call_that_was_never_answered_is_not_free(suite):
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.agent('say("x" * 4000)', PRICE)
    with suite.provider(lambda _: time.sleep(9)):
        suite.run("--timeout", 4).expect(1, "Cost: $0.1001")
    assert suite.cases["qa/a/oslo"]["cause"] == "provider"


@pytest.mark.parametrize("limit", ["run_tokens = 2000", "run_usd = 0.15"])
def test_a_spent_budget_makes_what_did_not_run_an_error(suite, limit):
    suite.turns("qa/a/z", [{"text": "Oslo", "usage": {"input": 9000}}])
    with suite.answering(FIVE, f"{PRICE}[limits]\n{limit}") as provider:
        ran = suite.run("-j", 1, "--retries", 2).expect(2, "ERROR: qa/a/x was not run: the run's budget of")
    assert list(ran.verdicts.values()) == ["PASS", "PASS", "ERROR", "ERROR", "ERROR", "PASS"]
    assert len(provider.seen) == 2


def test_a_budget_holds_across_parallel_cases_that_each_stay_under_their_ceiling(suite):
    suite.write("cases/a.tsv", "a\tx\nb\ty\nc\tz\n")
    suite.agent("while True: ask(task)", "[limits]\nrun_tokens = 10_000")
    with suite.provider(lambda request: request.reply(completion(tokens=1000))) as provider:
        ran = suite.run("-j", 3).expect(2, "was stopped: the run's budget of 10,000 tokens (run_tokens) is spent")
    assert set(ran.verdicts.values()) == {"ERROR"}
    assert 10 <= len(provider.seen) <= 12  # the calls that were under way


def test_a_budget_that_ends_a_measurement_leaves_it_unjudged(suite):
    with suite.answering({"x": ["Oslo"]}, "[limits]\nrun_tokens = 2000"):
        ran = suite.run("--repeat", 10, "--min-pass", 2)
    ran.expect(2, "ERROR: qa/a/x made only 2 of 10 attempts, of which 2 passed: it was not run: the run's budget")


def test_what_a_case_spent_before_it_was_cut_short_still_counts(suite):
    suite.write("cases/a.tsv", "slow\tx\nwrong\ty\n")
    both = threading.Barrier(2)

    def answer(request):
        both.wait(20)
        request.reply(completion(tokens=1000))

    with suite.provider(answer):
        suite.agent('say(task); time.sleep(60 if task == "slow" else 1)')
        suite.run("-j", 2, "--fail-fast").expect(1, "SKIP: qa/a/x", "Spent: 2,000 tokens")
    assert suite.sql("SELECT tokens FROM runs") == [(2000,)]


def test_the_alert_and_the_months_budget_only_warn(suite):
    with suite.answering(FIVE, PRICE + "[limits]\nmonth_usd = 1.20", tokens=1100):
        ran = suite.run().expect(0, "warning: this run cost $0.55, over alert_usd of $0.50")
        assert "warning" not in suite.run("-k", "x").expect(0).err
        assert "month_usd" not in ran.err
        suite.run().expect(0, "warning: this month's runs have cost $1.21, over month_usd of $1.20")
        suite.sql("UPDATE runs SET started = strftime('%Y-%m-%dT00:00:00Z', 'now', '-40 days')")
        assert "month_usd" not in suite.run().expect(0).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[limits]\nrun_usd = '$5'", "2: run_usd must be a number of dollars"),
        ("[limits]\nrun_usd = nan", "2: run_usd must be a number of dollars"),
        ("[limits]\nrun_tokens = 0", "2: run_tokens must be a number of tokens"),
        ("[prices.gemini-3.6-flash]\ninput = 1\noutput = 1", "1: a price needs input and output"),
        ("[prices.m]\ninput = 1\noutput = -1", "3: output must be a number of dollars"),
        (f"[on_failure]\ncommand = {json.dumps(['sh', '-c', 'echo {reason}'])}", "2: command puts {reason} into code"),
        ("[on_failure]\ncommand = ['a', '{titel}']", "2: command has an unknown placeholder 'titel'"),
    ],
)
def test_a_bad_setting(folder, text, message):
    folder.replay("a", "return 1", "1")
    folder.settings(text)
    load(folder).expect_errors(f"test-agent.toml:{message}")
