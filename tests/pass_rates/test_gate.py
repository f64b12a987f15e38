"""The gate on the real scheduler, with made-up attempts."""

import random
from dataclasses import replace
from functools import partial

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bench.simulation import accepted, night, play, suite_of
from test_agent.config.shards import share
from test_agent.core.rates import PassRate, PastRate
from test_agent.core.results import LIVE, Verdict
from test_agent.core.runs import Gate, read_gate_rule
from test_agent.pass_rates.comparison import compare_runs
from test_agent.pass_rates.gate import judged
from test_agent.reporters.merge import merge
from test_agent.runner.gating import gated
from test_agent.runner.plan import Plan

NAMES = "abcdefghij"
NO_PAUSE = '[case."*"]\nretry_pause = 0\n'


def baseline_of(suite, **passed):
    """Of 20 each, and by default 19. With ten cases, three failures in a row then fail the gate."""
    return accepted(suite, {case.id: PassRate(passed.get(case.id[-1], 19), 20) for case in suite.cases})


@pytest.fixture
def ten(tmp_path):
    return suite_of(tmp_path, NAMES, NO_PAUSE)


def made(run):
    """For each case that did more than pass once: its verdict, and the reason of each attempt."""
    lines = {case.id[-1]: " ".join([case.verdict, *(each.reason for each in case.attempts)]) for case in run.cases}
    return {name: line for name, line in lines.items() if line != "PASS first"}


def test_a_quiet_night_runs_each_case_once(ten, acting):
    run = night(ten, baseline_of(ten), acting({}))
    assert (run.exit_code, made(run)) == (0, {})
    assert run.gate.summary == "passed (10 of 10 runs passed in 1 round: 100%, against 95% in the baseline; p = 1)"


@pytest.mark.parametrize(
    ("script", "retries", "code", "line", "said"),
    [
        ("FP", 0, 0, "FLAKY first rerun", "passed (9 of 10 runs passed in 1 round"),
        ("FFP", 0, 0, "FLAKY first rerun rerun", "passed (9 of 10"),
        ("FFFP", 0, 1, "FAIL first rerun rerun", "failed because qa/a/a failed 3 of 3 runs in a row"),
        ("FFFP", 5, 1, "FAIL first rerun rerun", "in its baseline it passed 19 of 20"),
        ("EP", 0, 2, "ERROR first", "failed as it could not be judged: qa/a/a is ERROR"),
        ("EP", 1, 0, "FLAKY first retry", "passed (10 of 10"),
        ("EEP", 1, 2, "ERROR first retry", "is ERROR"),
        ("FEP", 0, 2, "ERROR first rerun", "is ERROR"),
        ("FEFFP", 1, 1, "FAIL first rerun retry rerun", "failed 3 of 3"),
        ("CP", 1, 1, "FAIL first", "failed because qa/a/a used too many tokens"),
        ("UP", 1, 1, "FAIL first", "reported no usage"),
        ("XP", 1, 1, "FAIL first", "sent what it must not"),
        ("FXP", 0, 1, "FAIL first rerun", "sent what it must not"),
    ],
)
def test_one_case_that_does_not_pass_at_once(ten, acting, script, retries, code, line, said):
    run = night(ten, baseline_of(ten), acting({"a": script}), Plan(LIVE, ten.cases, 1, retries=retries))
    assert (run.exit_code, made(run)) == (code, {"a": line})
    assert said in run.gate.summary


def test_a_case_that_is_too_flaky_is_named_and_keeps_its_verdict(ten, acting):
    run = night(ten, baseline_of(ten, a=6), acting({"a": "F"}))
    assert (run.exit_code, made(run), run.red_cases) == (0, {"a": "FAIL first"}, [])
    assert run.gate.notes == ("qa/a/a is too flaky to judge alone; in its baseline it passed 6 of 20.",)


@pytest.mark.parametrize(
    ("entry", "why"),
    [
        (lambda _: None, "it has no baseline"),
        (lambda own: own._replace(passed=1, runs=4), "its baseline has only 4 results"),
        (lambda own: own._replace(fingerprint="other"), "its task or assertions have changed"),
    ],
)
def test_a_case_with_no_usable_baseline_is_judged_as_ever(ten, acting, entry, why):
    baseline = baseline_of(ten)
    baseline["qa/a/a"] = entry(baseline["qa/a/a"])
    failed = night(ten, baseline, acting({"a": "FP"}))
    assert (failed.exit_code, made(failed)) == (1, {"a": "FAIL first"})
    assert f"qa/a/a failed, and {why}" in failed.gate.summary
    retried = night(ten, baseline, acting({"a": "FP"}), Plan(LIVE, ten.cases, 1, retries=1))
    assert (retried.exit_code, made(retried)) == (0, {"a": "FLAKY first retry"})
    assert why in retried.gate.notes[0]
    assert night(ten, baseline, acting({"a": "XP"}), Plan(LIVE, ten.cases, 1, retries=1)).exit_code == 1


@pytest.mark.parametrize(
    ("scripts", "code", "rounds", "runs"),
    [
        (dict.fromkeys("abcde", "FP"), 1, 1, "5 of 10"),
        ({"a": "FP"}, 0, 1, "9 of 10"),
        (dict.fromkeys("ab", "FP"), 0, 2, "18 of 20"),
        (dict.fromkeys("abc", "FP"), 0, 3, "27 of 30"),
        (dict.fromkeys("abc", "FPF"), 1, 2, "14 of 20"),
        ({"a": "FPFP", "b": "FP", "c": "FP"}, 0, 3, "26 of 30"),
        ({"a": "FPFF", "b": "FPPF", "c": "FPPF"}, 1, 3, "23 of 30"),
    ],
)
def test_the_suite_gets_further_rounds_until_it_is_clear_and_reruns_do_not_count(
    ten, acting, scripts, code, rounds, runs
):
    run = night(ten, baseline_of(ten), acting(scripts))
    assert (run.exit_code, run.gate.rounds, run.tally) == (code, rounds, (10, 0, 0)), run.gate
    assert f"{runs} runs passed" in run.gate.summary
    assert [len(case.by_round) for case in run.cases] == [rounds] * 10
    assert [len(case.scheduled) for case in run.cases] == [1] * 10


UNCLEAR = dict.fromkeys("abc", "FP")  # in the first round


@pytest.mark.parametrize(("script", "code"), [("PE", 2), ("PC", 1), ("PX", 1)])
def test_a_later_round_is_red_for_the_same_as_the_first(ten, acting, script, code):
    assert night(ten, baseline_of(ten), acting({**UNCLEAR, "j": script})).exit_code == code


def test_a_broken_case_ends_the_rounds(ten, acting):
    run = night(ten, baseline_of(ten), acting({"a": "F", "b": "FP", "c": "FP"}))
    assert (run.exit_code, [len(case.by_round) for case in run.cases]) == (1, [1] * 10)


@pytest.mark.parametrize("scripts", [{"j": "FFP"}, {"a": "FP", "j": "FFP"}, {"a": "FPFP", "i": "FP", "j": "FP"}])
def test_a_budget_that_is_spent_at_any_point_is_never_a_pass(tmp_path, acting, scripts):
    def run_with(budget):
        suite = suite_of(tmp_path, NAMES, f"[limits]\nrun_tokens = {budget}")
        return night(suite, baseline_of(suite), acting(scripts))

    needed = sum(len(case.attempts) for case in run_with(1000).cases)
    assert run_with(needed).exit_code == 0
    assert {(run.exit_code, run.gate.verdict) for run in map(run_with, range(9, needed))} == {(2, "ERROR")}


@pytest.fixture
def grouped(tmp_path):
    """h and i are a group, and the baseline covers neither h nor j."""
    suite = suite_of(tmp_path, NAMES, '[case."qa/a/[hi]"]\ngroup = "g"')
    return partial(night, suite, {key: rate for key, rate in baseline_of(suite).items() if key[-1] not in "hj"})


@pytest.mark.parametrize(
    ("scripts", "code", "order"),
    [
        (dict.fromkeys("ab", "FP"), 0, "hijhi"),
        ({"i": "FFP"}, 0, "hihihij"),
        ({"i": "F"}, 1, "hihihij"),
        ({"h": "F"}, 1, "hij"),
    ],
)
def test_a_group_takes_reruns_and_rounds_as_a_whole_and_in_order(grouped, acting, scripts, code, order):
    assert grouped(agent := acting(scripts)).exit_code == code
    assert "".join(name for _, name in agent.order if name in "hij") == order


@pytest.mark.parametrize("scripts", [UNCLEAR, {"i": "FP"}])
def test_a_case_that_is_repeated_only_for_its_group_is_judged_by_its_first_round(grouped, acting, scripts):
    run = grouped(acting({**scripts, "h": "PF"}))
    assert (run.exit_code, made(run)["h"].split()[0]) == (0, "FLAKY")
    assert grouped(acting({**scripts, "h": "PX"})).exit_code == 1


def test_a_run_that_fail_fast_has_cut_short_is_not_judged(ten, acting):
    cases = [replace(ten.cases[0], skip="not today"), *ten.cases[1:]]
    for scripts, code in (({"j": "F"}, 0), ({"h": "F"}, 2)):
        (run,) = play(ten.settings, [Plan(LIVE, cases, 1, fail_fast=True)], acting(scripts))
        assert judged(replace(run, gate=Gate("50%", 9))).exit_code == code
        assert compare_runs(("a", "b"), run, run).exit_code == code


def test_a_deterministic_failure_is_red_beside_a_gate_that_passes(ten, acting):
    run = night(ten, baseline_of(ten), acting({}))
    replay = run.cases[0]._replace(id="replay/a", layer="deterministic", verdict=Verdict.FAIL)
    run = judged(replace(run, cases=(*run.cases, replay)))
    assert (run.exit_code, run.gate.verdict) == (1, "PASS")
    assert run.gate.notes == ("1 deterministic case failed, so the run is red.",)


def test_an_incomplete_run_or_one_that_lacks_the_gates_attempts_is_not_judged(ten, acting):
    run = night(ten, baseline_of(ten), acting({}))
    assert judged(replace(run, cases=run.cases[1:], complete=False)).gate.verdict == "ERROR"
    for scripts, retries, said in (({"a": "F"}, 0, "was not rerun"), (UNCLEAR, 1, "a round that was not run")):
        (plain,) = play(
            ten.settings, [Plan(LIVE, ten.cases, 1, retries=retries, accepted=baseline_of(ten))], acting(scripts)
        )
        run = judged(replace(plain, gate=Gate("regression", 10)))
        assert run.exit_code != 0 and run.gate.verdict == "ERROR" and said in run.gate.summary


@pytest.mark.parametrize(
    ("passed", "since", "is_named"),
    [
        (0, (), True),
        (10, (), False),
        (10, [("2026-02", 5, 5)], True),
        (10, [("2025-12", 5, 5)], False),
        (19, [("2026-02", 19, 19)], False),
    ],
)
def test_a_case_that_has_improved_since_its_baseline_is_pointed_out(ten, acting, passed, since, is_named):
    run = night(ten, baseline_of(ten, a=passed), acting({}))
    cases = [case._replace(pass_rates=tuple(PastRate(*each) for each in since)) for case in run.cases]
    assert [note.startswith("qa/a/a has improved") for note in judged(replace(run, cases=cases)).gate.notes] == [
        True
    ] * is_named


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(), st.sampled_from([0.05, 0.15, 0.3]), st.integers(2, 4))
def test_shards_get_the_verdict_of_one_machine(ten, acting, seed, failing, of):
    chance = random.Random(seed)
    scripts = {name: "".join("F" if chance.random() < failing else "P" for _ in range(15)) for name in NAMES}
    baseline = baseline_of(ten, a=8, b=20)
    shards = []
    for number in range(1, of + 1):
        own, shard = share(ten.cases, number, of, in_part=False)
        run = night(ten, baseline, acting(scripts), Plan(LIVE, own, 1, shard=shard))
        shards.append(replace(run, may_be_empty=True))
    alone, merged = night(ten, baseline, acting(scripts)), judged(merge(shards))
    assert (merged.exit_code, merged.gate.verdict) == (alone.exit_code, alone.gate.verdict)
    if "in a row" not in alone.gate.summary:
        assert merged.gate.summary == alone.gate.summary
    assert judged(merge(shards[1:])).exit_code != 0


@pytest.mark.parametrize(
    ("rule", "scripts", "code", "said"),
    [
        ("90%", {"a": "F"}, 0, "passed (9 of 10 live cases passed, and 90% takes 9)"),
        ("90.1%", {"a": "F"}, 1, "and 90.1% takes 10"),
        ("70%", dict.fromkeys("abc", "F"), 0, "takes 7"),
        ("90%", dict.fromkeys("ab", "F"), 1, "8 of 10"),
        ("50%", {"a": "E"}, 2, "is ERROR"),
        ("90%", dict.fromkeys("ab", "E"), 2, "is ERROR"),
        ("50%", {"a": "C"}, 1, "too many tokens"),
        ("50%", {"a": "X"}, 1, "must not"),
    ],
)
def test_a_share(ten, acting, rule, scripts, code, said):
    (run,) = play(ten.settings, [gated(Plan(LIVE, ten.cases, 1), rule, ten.cases)], acting(scripts))
    assert run.exit_code == code and said in run.gate.summary


def test_shards_leave_a_share_to_the_merge_and_must_agree_on_the_gate(ten, acting):
    def shard(number, rule):
        own, part = share(ten.cases, number, 2, in_part=False)
        return play(
            ten.settings, [gated(Plan(LIVE, own, 1, shard=part), rule, ten.cases)], acting(dict.fromkeys("ab", "F"))
        )[0]

    assert [shard(number, "90%").exit_code for number in (1, 2)] == [0, 0]
    assert [judged(merge([shard(1, rule), shard(2, rule)])).exit_code for rule in ("80%", "90%")] == [0, 1]
    assert "same --gate" in judged(merge([shard(1, "80%"), shard(2, "70%")])).gate.summary
    assert "more than one target" in merge([shard(1, "80%"), replace(shard(2, "80%"), target="other")]).faults[0]


@pytest.mark.parametrize("rule", ["", "90", "0.9", "0%", "101%", "-5%", "nan%", "9 0%", "regresion", "９０%"])
def test_what_is_no_rule(rule):
    with pytest.raises(ValueError, match="such as 90%"):
        read_gate_rule(rule)
