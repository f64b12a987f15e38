"""Cases made of parts that no file format combines yet."""

import asyncio
import sqlite3
import sys
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import completion, http_server

from test_agent.actions.action import Needs
from test_agent.assertions.judgement import judge
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.parser import AssertionScope, read_assertions
from test_agent.assertions.registry import implied
from test_agent.config.discovery import load_suite
from test_agent.core.errors import Diagnostics
from test_agent.core.interpolation import Placeholders
from test_agent.core.results import CheckResult
from test_agent.core.settings import Model, Target
from test_agent.core.values import Document
from test_agent.runner.plan import Plan, by_target, checked
from test_agent.runner.run import run_suite


def run(settings, cases, jobs=2):
    plan = checked(Plan("all", cases, jobs=jobs), settings, diagnostics := Diagnostics(), needs_model=False)
    diagnostics.raise_errors()
    finished = asyncio.run(run_suite(settings, plan, lambda _: None))
    return {case.id: f"{case.verdict} {case.message}".strip() for case in finished.run.cases}


def load_one_row(suite):
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    settings, (case,) = load_suite(suite.root, suite.env, diagnostics := Diagnostics())
    diagnostics.raise_errors()
    return settings, case


def test_one_run_tests_two_agents_each_with_its_own_model(suite):
    suite.agent("print(say(task))", 'provider = "openai_compatible"')
    suite.write("loud.py", suite.read("agent.py").replace("print(say(task))", "print(say(task) + ' City')"))
    settings, case = load_one_row(suite)
    with (
        http_server(lambda request: request.reply(completion("Oslo"))) as right,
        http_server(lambda request: request.reply(completion("Bergen"))) as wrong,
    ):
        other = settings.agent._replace(command=(sys.executable, "-S", "{suite}/loud.py", "{task}", "{base_url}"))
        targets = [
            Target(settings.agent, Model("openai_compatible", "m", right.url, None), "right"),
            Target(other, Model("openai_compatible", "m", wrong.url, None), "wrong"),
        ]
        verdicts = run(settings, [replace(case, id=f"qa/{each.name}", target=each) for each in targets])
    assert verdicts == {"qa/right": "PASS", "qa/wrong": 'FAIL gave an answer that lacks "Oslo"'}
    assert len(right.seen) == len(wrong.seen) == 1
    assert (suite.attempt_folder("qa/wrong") / "agent-stdout.txt").read_text() == "Bergen City\n"


def test_a_table_row_can_check_the_database_and_its_answer_as_json(suite):
    suite.agent("print(say(task))", '[scenarios]\ndb = "app.db"')
    with closing(sqlite3.connect(suite.root / "app.db")) as database:
        database.executescript("CREATE TABLE trips (city); INSERT INTO trips VALUES ('Oslo')")
    written = {
        "db": {"db": "SELECT 1 FROM trips WHERE city = 'Oslo'"},
        "no-row": {"db": "SELECT 1 FROM trips WHERE 0"},
        "jq": {"jq": '.city == "Oslo"'},
        "page": {"url_contains": "/"},
    }
    with suite.provider(lambda request: request.reply(completion('{"city": "Oslo"}'))):
        settings, case = load_one_row(suite)
        scope = AssertionScope(Document(case.source, lambda _: 1, Diagnostics()), "", Placeholders({}, {}))
        cases = [
            replace(case, id=f"qa/{name}", assertions=(*case.assertions, *read_assertions(raw, (), scope)))
            for name, raw in written.items()
        ]
        verdicts = run(settings, cases)
    assert verdicts.pop("qa/page").startswith("ERROR could not be judged by its url_contains assertion")
    assert verdicts == {
        "qa/db": "PASS",
        "qa/no-row": "FAIL fails its db assertion: the query returned no rows: SELECT 1 FROM trips WHERE 0",
        "qa/jq": "PASS",
    }


def test_a_targets_refused_key_secrets_and_missing_model_are_its_own(suite):
    suite.agent("import os; print(say(task), os.environ.get('MY_TOKEN'))", 'provider = "openai_compatible"')
    settings, case = load_one_row(suite)
    refusal = {"error": {"message": "Incorrect API key provided"}}
    with (
        http_server(lambda request: request.reply(refusal, 401)) as refusing,
        http_server(lambda request: request.reply(completion("Oslo"))) as right,
    ):
        other = settings.agent._replace(env={**settings.agent.env, "MY_TOKEN": "second-secret-123456"})
        targets = [
            Target(settings.agent, Model("openai_compatible", "none", None, None), "skipped"),
            Target(settings.agent, Model("openai_compatible", "m", refusing.url, "key-1111111111"), "refused"),
            Target(other, Model("openai_compatible", "m", right.url, "key-2222222222"), "right"),
        ]
        verdicts = run(settings, [replace(case, id=f"qa/{each.name}", target=each) for each in targets], jobs=1)
    assert [verdicts[f"qa/{each.name}"].split()[0] for each in targets] == ["SKIP", "ERROR", "PASS"]
    assert (suite.attempt_folder("qa/right") / "agent-stdout.txt").read_text() == "Oslo ***\n"
    assert suite.report["agent"]["model"] == "m"


def test_two_targets_cannot_share_a_name(suite):
    settings, case = load_one_row(suite)
    other = replace(case, target=case.target._replace(model=case.target.model._replace(name="other")))
    with pytest.raises(ValueError, match="duplicate target name 'default'"):
        by_target([case, other], settings)


@pytest.mark.parametrize(
    ("own", "verdicts"),
    [(CheckResult.passed("action"), ["PASS", "ERROR"]), (CheckResult.failed("action", "broke off"), ["FAIL"])],
)
def test_assertions_that_an_action_left_no_output_for_are_not_green(own, verdicts):
    judgement = asyncio.run(judge([implied("contains", "a", Path("case"))], Outcome(context=None, checks=[own])))
    assert [check.verdict for check in judgement.checks] == verdicts


def test_a_case_with_no_assertion_and_no_check_is_not_green(suite):
    settings, case = load_one_row(suite)
    idle = SimpleNamespace(
        needs=Needs(), assertions=(), sources=(), perform=lambda context: nullcontext(Outcome(context=context))
    )
    assert run(settings, [replace(case, action=idle, assertions=())]) == {case.id: "ERROR was not judged by any check"}
