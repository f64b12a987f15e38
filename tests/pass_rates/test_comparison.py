"""`compare` on the real scheduler, with made-up attempts."""

from dataclasses import replace

import pytest

from bench.simulation import comparison, play, suite_of
from test_agent.core.results import LIVE, TranscriptSummary
from test_agent.pass_rates.comparison import CasePair, compare_runs
from test_agent.reporters.comparison_phrases import advice, conclusion, details, measures
from test_agent.reporters.side_by_side import side_by_side
from test_agent.runner.plan import Plan

NAMES = "abcdefghij"


@pytest.fixture
def ten(tmp_path):
    return suite_of(tmp_path, NAMES)


def of(target, script, names=NAMES):
    return {f"{target} {name}": script for name in names}


@pytest.mark.parametrize(
    ("scripts", "code", "rounds", "start", "choice"),
    [
        ({}, 0, 5, "no difference shown (other passed 100% of its runs, and default 100%)", "These runs can't tell"),
        (
            of("other", "F"),
            1,
            2,
            "worse (other passed 0% of its runs, and default 100%; p < 0.000001)",
            "Choose default",
        ),
        (of("default", "F"), 0, 2, "better (other passed 100%", "Choose other"),
        (of("other", "FP", "abcde"), 0, 5, "no difference shown", "These runs can't tell"),
        (of("other", "FP", "abcdefg"), 1, 5, "worse", "Choose default"),
        ({**of("other", "FP"), **of("default", "PFP")}, 0, 5, "no difference shown", "These runs can't tell"),
    ],
)
def test_it_stops_early_only_for_an_answer_that_is_very_clear(ten, acting, scripts, code, rounds, start, choice):
    result = comparison(ten, acting(scripts))
    assert conclusion(result).startswith(start) and advice(result).startswith(choice)
    assert (result.exit_code, {len(case.attempts) for run in result.runs for case in run.cases}) == (code, {rounds})
    assert all(run.complete and run.exit_code != 2 for run in result.runs)


def test_targets_take_turns_at_each_case_and_at_going_first(tmp_path, acting):
    comparison(suite_of(tmp_path, "ab"), agent := acting({}), rounds=2)
    assert " ".join(target[0] + name for target, name in agent.order) == "da oa db ob oa da ob db"


NOISE = {**of("default", "FP", "cdef"), **of("other", "PFP", "gh")}


@pytest.mark.parametrize(
    ("scripts", "start"),
    [
        ({"other a": "F"}, "worse on qa/a/a (p = 0.004); in all, other passed 86%"),
        ({"other a": "F", "default a": "FP"}, "no difference shown"),
        ({"other a": "F", "default b": "F"}, "no difference shown"),
        ({"other a": "F", "b": "FPFPF", "other b": "FPFPP", "i": "FPFPP", "default i": "FFFPP"}, "no difference shown"),
    ],
)
def test_one_case_decides_if_so_many_would_hardly_differ_that_much_by_chance(ten, acting, scripts, start):
    assert conclusion(comparison(ten, acting(NOISE | scripts))).startswith(start)


def test_errors_are_left_out_and_counted(ten, acting):
    result = comparison(ten, acting({"other a": "EEP", "default b": "PFP"}))
    rows = dict(measures(result))
    assert (result.exit_code, rows["ERROR, left out"]) == (0, ("0", "2"))
    assert (rows["Pass rate"], rows["95% interval"]) == (
        ("98% (49 of 50)", "100% (48 of 48)"),
        ("90% to 100%", "93% to 100%"),
    )
    assert rows["pass^3"] == ("94%", "100%")


def test_a_pass_pays_for_the_failures_too(ten, acting):
    rows = dict(measures(comparison(ten, acting(of("other", "FFP")), rounds=2)))
    assert rows["Time"] == ("1.0 s a run, 1.0 s a pass", "1.0 s a run")
    rows = dict(measures(comparison(ten, acting(of("other", "PF")), rounds=2)))
    assert (rows["Tokens"][1], rows["Turns"][1]) == ("1 a run, 2 a pass", "unknown")


@pytest.mark.parametrize("others", ["P", "F"])
def test_a_case_with_no_result_on_one_side_is_exit_2(ten, acting, others):
    result = comparison(ten, acting(of("other", others) | {"other a": "E"}))
    assert result.exit_code == 2 and "can't tell" in advice(result) and conclusion(result).endswith("is incomplete")
    assert (
        details(result, 5)[-1]
        == "Incomplete: qa/a/a has no result for other: it could not be judged: the provider failed"
    )


def test_it_does_not_stop_early_while_a_case_has_no_result(ten, acting):
    result = comparison(ten, acting(of("default", "F") | {"other a": "EEP"}))
    assert (result.exit_code, {len(case.attempts) for run in result.runs for case in run.cases}) == (0, {3})


def test_both_targets_spend_one_budget_and_a_spent_one_is_exit_2(tmp_path, acting):
    result = comparison(suite_of(tmp_path, NAMES, "[limits]\nrun_tokens = 45"), agent := acting({"a": "F"}))
    assert (len(agent.order), result.exit_code) == (45, 2)
    assert "was cut short" in result.gaps[0] and "(run_tokens) is spent" in result.gaps[0]


@pytest.mark.parametrize("script", ["PK", "FK"])
def test_a_refused_key_is_exit_2_whatever_came_before(tmp_path, acting, script):
    assert comparison(suite_of(tmp_path, "a"), acting({"a": script})).exit_code == 2


def test_finished_runs_are_compared_on_the_same_cases_and_without_retries(ten, acting):
    def run(cases, scripts):
        cases = [replace(case, options={"retry_pause": 0}) for case in cases]
        return play(ten.settings, [Plan(LIVE, cases, 1, retries=1)], acting(scripts))[0]

    a, b = run(ten.cases[:8], {"b": "EP"}), run(ten.cases[1:], {"c": "FP"})
    b = replace(b, cases=tuple(case._replace(fingerprint="new") if case.id[-1] == "d" else case for case in b.cases))
    result = compare_runs(("old", "new"), replace(a, judge="j"), replace(b, judge="k"))
    assert (result.rates, result.exit_code) == (((6, 6), (5, 6)), 0)
    assert result.notes == [
        "Only the 6 common cases count. Left out, as only in old: 1 case (qa/a/a).",
        "Only the 6 common cases count. Left out, as only in new: 2 cases (qa/a/i, qa/a/j).",
        "Left out, as the task or the assertions differ between the runs: 1 case (qa/a/d).",
        "The runs had different judges: j and k.",
    ]
    assert compare_runs(("old", "new"), run(ten.cases[:1], {}), b).exit_code == 2
    assert compare_runs(("old", "new"), a, replace(a, cases=a.cases[1:], complete=False)).exit_code == 2


def turn(given, tool=None, text=""):
    return {
        "messages": [{"role": "tool", "text": given}],
        "tool_calls": [{"tool": tool, "args": "{}"}] * bool(tool),
        "text": text,
    }


@pytest.mark.parametrize(
    ("failing", "first"),
    [
        ([turn("other prompt", "goto", "Other words"), turn("page", "click"), turn("ok", text="Oslo")], 1),
        ([turn("prompt", "goto"), turn("page", "read"), turn("ok", text="Bergen")], 2),
        ([turn("prompt", "goto")], 1),
        ([turn("prompt", "goto"), turn("404", "read"), turn("ok", text="Oslo")], 1),
        ([turn("prompt", "goto"), turn("page", "read"), turn("ok", text="Oslo")], None),
    ],
)
def test_the_first_difference_is_in_what_the_model_did_or_else_in_what_it_got(ten, acting, failing, first):
    def with_calls(case, calls):
        return case._replace(attempts=[each._replace(talk=TranscriptSummary(3, {}, calls)) for each in case.attempts])

    (case,) = comparison(ten, acting({"default a": "FP", "other a": "PFF"}), rounds=3).differing
    passing = [turn("prompt", "goto"), turn("page", "read"), turn("ok", text="Oslo")]
    pair = side_by_side(CasePair.of(with_calls(case.a, passing), with_calls(case.b, failing)))
    assert [(each.side, each.attempt.verdict) for each in (pair.left, pair.right)] == [(0, "PASS"), (1, "FAIL")]
    assert pair.first_difference == first
