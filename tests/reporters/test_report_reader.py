"""Reading `report.json` and `events.jsonl`."""

import json
from functools import reduce
from operator import getitem

import pytest
from harness import SAMPLES

from test_agent.core.errors import SetupError
from test_agent.reporters.report_json import report_text, run_to_json
from test_agent.reporters.run_folder import read_run

ATTEMPT = ("cases", 0, "attempts", 0)


@pytest.fixture
def report():
    return json.loads((SAMPLES / "report-1-steps.json").read_text())


@pytest.fixture
def read(tmp_path):
    def read(text, name="report.json"):
        (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
        return read_run(tmp_path)

    return read


def with_later_keys(value):
    """In each object but those whose keys are data."""
    if isinstance(value, list):
        return [with_later_keys(each) for each in value]
    if not isinstance(value, dict):
        return value
    kept = {key: each if key in ("tools", "calls") else with_later_keys(each) for key, each in value.items()}
    return {**kept, "later": [1]}


@pytest.mark.parametrize("sample", [*SAMPLES.glob("report-*.json"), SAMPLES / "run-1-killed"], ids=lambda it: it.name)
def test_a_run_is_read_as_it_was_written_whatever_keys_are_added(read, sample):
    run = read_run(sample)
    assert read(report_text(run)) == run
    assert read(with_later_keys(json.loads(json.dumps(run_to_json(run))))) == run


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        (("started",), "\udc80", "started: it is not a time"),
        (("target",), "../a", "target: must be up to 80 letters"),
        (("gate",), {"rule": "any", "cases": 1}, "gate/rule: must be regression"),
        (("cases", 0, "pass_rates"), [{"started": "", "passed": 2, "runs": 1}], "has an impossible pass rate"),
        (("shard",), {"of": 2}, "shard/number: Field required"),
        (("agent", "replays"), "x", "agent/replays: Input should be a valid dictionary)"),
        (("cases", 0, "verdict"), "GREEN", "cases/0/verdict: Input should be 'PASS'"),
        ((*ATTEMPT, "seconds"), "long", "cases/0/attempts/0/seconds: Input should be a valid number"),
        ((*ATTEMPT, "talk"), {"turns": 1, "tools": {}, "calls": [{}]}, "talk/calls/0/messages: Field required"),
    ],
)
def test_damage_is_named_with_its_file_and_place(read, report, place, value, cause):
    reduce(getitem, place[:-1], report)[place[-1]] = value
    with pytest.raises(SetupError, match=r"report\.json:1: is not a test-agent report, or is damaged") as error:
        read(report)
    assert cause in str(error.value)


def test_only_true_makes_a_run_complete_or_lets_it_be_empty(read, report):
    assert read(report).complete
    run = read(report | {"complete": "yes", "may_be_empty": "yes"})
    assert not run.complete and not run.may_be_empty


def test_a_picture_holds_only_base64(read, report):
    step = {"name": "a", "verdict": "PASS", "pictures": [{"file": "a.png", "jpeg": 'QUJD"><b'}]}
    reduce(getitem, ATTEMPT, report)["steps"] = [step]
    assert read(report).cases[0].attempts[0].steps[0].pictures[0].jpeg == "QUJDb"


def test_only_the_last_event_may_be_cut_off(read):
    first, second, *_ = (SAMPLES / "run-1-killed/events.jsonl").read_text().splitlines()
    assert len(read(f"{first}\n{second}\n{second[:30]}", "events.jsonl").cases) == 1
    with pytest.raises(SetupError, match=r"events\.jsonl:2: is not a test-agent report, or is damaged"):
        read(f"{first}\n{second[:30]}\n{second}\n", "events.jsonl")
    with pytest.raises(SetupError, match="it does not start with a run"):
        read("", "events.jsonl")
