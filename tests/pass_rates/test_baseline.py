"""The baseline file, what `accept` puts in it, and when a case counts as changed."""

import json
from dataclasses import replace

import pytest
from harness import SAMPLES
from hypothesis import given
from hypothesis import strategies as st

from bench.simulation import play, suite_of
from test_agent.config.discovery import load_suite
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.rates import AcceptedRate
from test_agent.core.results import LIVE
from test_agent.pass_rates.baseline_file import read_baseline, write_baseline
from test_agent.reporters.report_json import run_to_json
from test_agent.reporters.run_folder import read_run
from test_agent.runner.acceptance import from_history, from_runs
from test_agent.runner.history import History
from test_agent.runner.plan import Plan, lint_settings

SAMPLE = SAMPLES / "pass-rates-1"
TEXT = (SAMPLE / "baselines/pass-rates/default.json").read_text()


def live_cases(root, **environ):
    cases = load_suite(root, environ, diagnostics := Diagnostics()).cases
    diagnostics.raise_errors()
    return [case for case in cases if case.layer == LIVE]


def test_a_stored_baseline_opens_and_still_fits_a_case_of_each_format():
    baseline = read_baseline(SAMPLE / "baselines/pass-rates/default.json")
    assert {key: rate.fingerprint for key, rate in baseline.items()} == {
        c.key: c.fingerprint for c in live_cases(SAMPLE)
    }
    assert {case.kind for case in live_cases(SAMPLE)} == {"qa", "task", "scrape", "drill", "scenario", "probe"}
    elsewhere = live_cases(SAMPLE, CONTAINER_IP="10.0.0.2", BASE_URL="http://staging", APP_DB="/a.db", LP_MODEL="m")
    assert [case.fingerprint for case in elsewhere] == [case.fingerprint for case in live_cases(SAMPLE)]
    assert baseline["qa/a/oslo"].rate == (9, 10)


@given(st.dictionaries(st.text(), st.tuples(st.integers(0, 9), st.none() | st.just("mö (x)")), max_size=4))
def test_it_is_read_as_it_was_written(tmp_path_factory, entries):
    path = tmp_path_factory.getbasetemp() / "baseline.json"
    rates = {key: AcceptedRate(passed, 9, "f", "2026", model) for key, (passed, model) in entries.items()}
    write_baseline(path, rates)
    assert read_baseline(path) == rates


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (TEXT, "", "1: is not valid JSON"),
        (TEXT, "[]", "1: is not a baseline of pass rates"),
        (TEXT, '{"format": 1}', "1: needs `cases`"),
        ('"format": 1', '"format": 2', "2: has format 2, and this test-agent reads 1; upgrade it"),
        ('"format": 1', '"format": true', "1: is not a baseline"),
        ('    "qa/', '<<<<<<< HEAD\n    "qa/', "6: is not valid JSON"),
        ('"passed": 9', '"passed": 11', "6: qa/a/oslo cannot have passed 11 of 10 runs"),
        ('"passed": 9', '"passed": -1', "6: passed must be a whole number"),
        ('"passed": 9', '"passed": "9"', "6: passed must be a whole number"),
        ('"passed": 9', '"pased": 9', "6: unknown key 'pased'"),
        ('"passed": 9, ', "", "6: the entry of qa/a/oslo lacks passed"),
        ('"scrape/s"', '"qa/a/oslo"', "duplicate key 'qa/a/oslo'"),
    ],
    ids=lambda value: value[:20],
)
def test_damage_is_named_with_its_line_also_by_lint(folder, old, new, message):
    path = folder.write("baselines/pass-rates/default.json", TEXT.replace(old, new))
    with pytest.raises(SetupError) as error:
        read_baseline(path)
    assert message in str(error.value)
    lint_settings(*load_suite(folder.root, {}, diagnostics := Diagnostics()), diagnostics)
    assert diagnostics.errors == error.value.problems


TASK = "task: Buy a mug.\nassert:\n  - answer: Done\n  - {request: POST /orders, times: 1}\n  - schema: s\n"


@pytest.mark.parametrize(
    ("name", "content", "is_a_change"),
    [
        ("cases/t.yaml", f"# A note.\r\ntags: [x]\r\n{TASK}".replace("\n", "\r\n"), False),
        ("cases/t.yaml", TASK.replace("  - answer: Done\n", "") + "  - {type: answer, expected: Done}", False),
        ("schemas/s.json", '\ufeff{"type": "object"}\r\n', False),
        ("test-agent.toml", '[agent]\nmodel = "other"\n[case."*"]\nretries = 2', False),
        ("cases/t.yaml", TASK.replace("a mug", "two mugs"), True),
        ("cases/t.yaml", TASK.replace("Done", "Bought"), True),
        ("cases/t.yaml", TASK.replace("times: 1", "times: 2"), True),
        ("schemas/s.json", '{"type": "array"}', True),
        ("test-agent.toml", '[case."*"]\nassert = [{ max_chars = 9 }]', True),
        ("test-agent.toml", '[case."*"]\nmax_turns = 3', True),
    ],
)
def test_what_changes_a_case(folder, name, content, is_a_change):
    folder.write("cases/t.yaml", TASK)
    folder.write("schemas/s.json", '{"type": "object"}')
    before = live_cases(folder.root)[0].fingerprint
    folder.write(name, content)
    assert (live_cases(folder.root)[0].fingerprint != before) == is_a_change


@pytest.fixture
def two(tmp_path):
    return suite_of(tmp_path, "ab", '[case."*"]\nretry_pause = 0')


def test_the_history_gives_the_last_20_scheduled_results_of_the_case_as_it_is(two, acting):
    def add(script, cases=two.cases, layer=LIVE, **flags):
        (run,) = play(two.settings, [Plan(layer, cases, 1, **flags)], acting({"a": script}))
        (history := History(two.settings.root, cases[0].target.name, cases)).add(
            replace(run, started="2999"), run.cases
        )
        history.close()
        return from_history(two.cases, two.settings)["qa/a/a"].rate

    assert add("FP", retries=3) == (0, 1)
    assert add("PEP", repeat=3) == (2, 3)
    assert add("EP", retries=1) == add("P", layer="record") == (2, 3)
    assert add("P", two.with_target("other").cases) == (2, 3)
    assert add("P", [replace(case, assertions=()) for case in two.cases]) == (2, 3)
    assert add("FFP", repeat=19) == (18, 20)


def test_runs_give_all_of_theirs(two, acting):
    runs = [
        play(two.settings, [Plan(LIVE, cases, 1, **flags)], acting({"a": "FP"}))[0]
        for cases, flags in (
            (two.cases, {"repeat": 30}),
            (two.cases, {"retries": 1}),
            ([replace(two.cases[0], assertions=())], {}),
        )
    ]
    rates = from_runs(two.cases, runs, diagnostics := Diagnostics())
    assert {key: each.rate for key, each in rates.items()} == {"qa/a/a": (29, 31), "qa/a/b": (31, 31)}
    assert [each.what for each in diagnostics.warnings] == ["qa/a/a has changed since 1 run of it, so that is left out"]
    with pytest.raises(SetupError, match="more than one model"):
        from_runs(
            two.cases,
            [replace(run, agent={"model": n, "provider": "p"}) for n, run in zip("mn", runs, strict=False)],
            diagnostics,
        )


@pytest.mark.parametrize(("flags", "rate"), [({"repeat": 3}, (2, 3)), ({"retries": 2}, (0, 1))])
def test_an_earlier_releases_report_tells_repeats_from_retries_by_an_attempt_after_a_pass(two, acting, flags, rate):
    report = run_to_json(play(two.settings, [Plan(LIVE, two.cases, 1, **flags)], acting({"a": "FP"}))[0])
    for case in report["cases"]:
        del case["fingerprint"]
        for attempt in case["attempts"]:
            del attempt["reason"]
    (path := two.settings.root / "report.json").write_text(json.dumps(report))
    assert from_runs(two.cases, [read_run(path)], diagnostics := Diagnostics())["qa/a/a"].rate == rate
    assert "earlier release" in diagnostics.warnings[0].what
