"""The repository's own suite, Makefile and workflows."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from harness import REPOSITORY, CommandResult, default_port, require_program, sealed

from test_agent.matchers import jq_filter, schema_validation


def make(suite, *args):
    """With the environment that runs these tests, which make is told to leave as it is."""
    venv = Path(sys.prefix)
    command = [
        require_program("make"),
        "-f",
        REPOSITORY / "Makefile",
        "-o",
        f"{venv}/.installed",
        f"VENV={venv}",
        *args,
    ]
    done = subprocess.run(command, cwd=suite.root, env=suite.env, capture_output=True, text=True, check=False)
    return CommandResult(done.returncode, done.stdout, done.stderr)


@default_port
@pytest.mark.parametrize("update", [["update-golden"], ["test-agent", "LAYER=update-golden"]])
def test_a_changed_title_fails_and_an_update_mends_it(suite, update):
    suite.copy_repository()
    make(suite, "test-agent", "LAYER=deterministic").expect(0, "SUMMARY: 9 passed, 0 failed\n")
    suite.write("fixtures/hn/front.html", suite.read("fixtures/hn/front.html").replace("in SQL", "in SQL (2019)"))
    ran = make(suite, "test-agent", "LAYER=deterministic", "ARGS=-k hn")
    ran.expect(2, '.[2].title   "Tide tables in SQL" → "Tide tables in SQL (2019)"', "1 passed, 1 failed")
    make(suite, *update).expect(0, "1 unchanged, 1 updated")
    make(suite, "test-agent").expect(0, "SUMMARY: 9 passed, 0 failed, 7 skipped")


def test_no_mutant_survives_the_suite_and_each_pull_request_checks_that(suite):
    sealed()
    suite.copy_repository()
    assert "allow_mutants" not in suite.read("test-agent.toml")
    assert "LAYER=mutate ARGS=" in (REPOSITORY / ".github/workflows/e2e-test.yml").read_text()
    ran = make(suite, "test-agent", "LAYER=mutate", "ARGS=--sealed").expect(0)
    assert ran.out == "MUTANTS: 33 killed, 0 survived\n"


@default_port
def test_the_suite_runs_from_elsewhere(suite):
    suite.copy_repository()
    assert "warning" not in suite.run("--suite", suite.root, cwd=suite.outside).expect(0, "9 passed").err


@pytest.mark.parametrize("provider", ["gemini", "anthropic", "openai", "openai_compatible"])
def test_every_scripted_case_passes_sealed_and_a_changed_year_fails(suite, provider):
    sealed()
    suite.copy_repository()
    env = {"LP_PROVIDER": provider}
    verdicts = suite.run("deterministic", "--sealed", env=env).expect(0, "SUMMARY: 9 passed, 0 failed\n").verdicts
    assert verdicts["scrape/hn-live@scripted"] == verdicts["qa/static-qa/tromsø@scripted"] == "PASS"
    suite.write("fixtures/facts/company.html", suite.read("fixtures/facts/company.html").replace("1987", "1988"))
    ran = suite.run("deterministic", "--sealed", env=env)
    ran.expect(1, 'FAIL: qa/static-qa/1987@scripted gave an answer that lacks "1987"', "| 1988", "8 passed, 1 failed")


# Starts the scripted model inside the namespace, and then runs the command that follows.
WITH_MODEL = """
import os, subprocess, sys
with subprocess.Popen([sys.argv[1], "model", "--turns", "turns.json"], stdout=subprocess.PIPE, text=True) as model:
    code = subprocess.call(sys.argv[1:], env={**os.environ, "LP_BASE_URL": model.stdout.readline().strip()})
    model.terminate()
sys.exit(code)
"""


def run_sealed(suite, provider, turns, *args):
    """With Gemini, Lightpanda asks the real host for a model list, whatever the base URL is."""
    suite.write("turns.json", json.dumps(turns))
    env = {"LP_PROVIDER": provider, "GEMINI_API_KEY": "a-key-for-tests"}
    return suite.run("live", *args, prefix=[*sealed(), sys.executable, "-c", WITH_MODEL], env=env)


@pytest.mark.parametrize("provider", ["gemini", "openai_compatible"])
def test_the_rows_pass_only_for_a_model_that_reads_the_page_and_does_not_paste_it(suite, provider):
    suite.copy_repository()
    turns = [
        {"tool": "goto", "args": {"url": {"$extract": r"http://\S+html"}}},
        {"tool": "markdown", "args": {}},
        {"text": {"$extract": r"(?s)Founded.*Dunlin"}},
    ]
    run_sealed(suite, provider, turns, "cases/static-qa.tsv").expect(1, "0 passed, 5 failed", provider)
    assert all("fails its max_chars assertion" in case["message"] for case in suite.cases.values())
    from_memory = [{"text": "Mira Voss has led its 213 people in Tromsø since 1987. They make the Petrel."}]
    run_sealed(suite, provider, from_memory, "cases/static-qa.tsv").expect(1, "0 passed, 5 failed")
    assert all("it answered from memory" in case["message"] for case in suite.cases.values())
    run_sealed(suite, provider, [*turns[:2], *from_memory], "cases/static-qa.tsv").expect(0, "5 passed, 0 failed")


@pytest.mark.parametrize("provider", ["gemini", "openai_compatible"])
def test_the_real_agent_saves_a_script_that_meets_the_invariants(suite, provider):
    suite.copy_repository()
    turns = [
        {"tool": "goto", "args": {"url": "http://127.0.0.1:8081/hn/front.html"}},
        {"tool": "extract", "args": {"schema": '{"titles": [".titleline > a"]}'}},
        {"expect": "Tide tables", "text": "Done."},
        {"text": {"$file": "scripts/hn-front.js"}},
    ]
    run_sealed(suite, provider, turns, "cases/hn-live.task").expect(0, "PASS: scrape/hn-live")
    run_sealed(suite, provider, [{"status": 401}], "cases/hn-live.task").expect(2, "ERROR: scrape/hn-live", "401")


@default_port
def test_the_manuals_turn_script_answers_its_row(suite):
    suite.copy_repository()
    example = (REPOSITORY / "docs/reference/scripted-model.md").read_text().split("```json")[1].split("```")[0]
    with suite.model(json.loads(example)):
        suite.run("live", "-k", "1987").expect(0, "PASS: qa/static-qa/1987")


COMMENT = {"user": "u", "text": "t"}
STORY = {"title": "T", "comments": [COMMENT]}
FOUR = [{**STORY, "title": title} for title in "ABCD"]


@pytest.mark.parametrize(
    ("result", "holds"),
    [
        ([*FOUR, {**STORY, "comments": []}], True),
        (FOUR, False),
        ([*FOUR, FOUR[0]], False),
        ([*FOUR, STORY, {**STORY, "title": "U"}], False),
        (dict.fromkeys("abcde", STORY), False),
        ([*FOUR, {**STORY, "title": " "}], False),
        ([*FOUR, {"title": "T"}], False),
        ([*FOUR, {**STORY, "comments": [COMMENT] * 4}], False),
        ([*FOUR, {**STORY, "comments": [{**COMMENT, "user": None}]}], False),
        ([*FOUR, {**STORY, "comments": [{**COMMENT, "text": ""}]}], False),
        ([{**each, "comments": []} for each in (*FOUR, STORY)], False),
    ],
)
def test_both_invariants_of_the_live_scrape(result, holds):
    schema, text = REPOSITORY / "schemas/hn-live.json", json.dumps(result)
    assert (jq_filter.fault(schema.with_suffix(".jq").read_text(), text) is None) == holds
    assert (schema_validation.violations(str(schema), {str(schema): schema.read_text()}, text) == []) == holds


WORKFLOWS = sorted([*REPOSITORY.glob(".github/workflows/*"), *REPOSITORY.glob("test_agent/config/starter/workflows/*")])
# From these versions on, each action's action.yml asks for Node 24.
NODE_24 = {"checkout": 5, "setup-python": 6, "cache": 5, "upload-artifact": 6, "download-artifact": 7}


@pytest.mark.slow
def test_the_workflows_pass_actionlint():
    done = subprocess.run([require_program("actionlint"), *WORKFLOWS], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("workflow", WORKFLOWS, ids=lambda path: f"{path.parts[-3]}/{path.name}")
def test_a_workflow_runs_on_node_24_and_allows_chromiums_sandbox(workflow):
    actions = re.findall(r"uses: actions/([\w-]+)\S*@v(\d+)", workflow.read_text())
    assert actions and [name for name, version in actions if int(version) < NODE_24[name]] == []
    suite_job, *_ = yaml.safe_load(workflow.read_text())["jobs"].values()
    commands = "\n".join(step.get("run", "") for step in suite_job["steps"])
    assert re.search(r"(?s)sysctl kernel.apparmor_restrict_unprivileged_userns=0\n.*test-agent", commands)


@pytest.mark.parametrize(
    ("system", "machine", "wheel"), [("linux", "aarch64", True), ("darwin", "arm64", True), ("linux", "s390x", False)]
)
def test_the_wheel_is_required_only_where_it_exists(system, machine, wheel):
    from packaging.requirements import Requirement

    dependencies = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]
    [lightpanda] = (each for each in map(Requirement, dependencies) if each.name == "lightpanda")
    assert lightpanda.marker.evaluate({"sys_platform": system, "platform_machine": machine}) == wheel


@pytest.mark.parametrize("has_a_baseline", [True, False])
@pytest.mark.parametrize(
    "workflow", [each for each in WORKFLOWS if each.name.startswith("agent-regression")], ids=WORKFLOWS.index
)
def test_a_night_uses_the_gate_once_there_is_a_baseline_and_else_says_how_to_make_one(folder, workflow, has_a_baseline):
    job, *_ = yaml.safe_load(workflow.read_text())["jobs"].values()
    choose, run = (
        next(step["run"] for step in job["steps"] if word in step.get("run", ""))
        for word in ("GITHUB_ENV", "--require-live")
    )
    if has_a_baseline:
        folder.write("baselines/pass-rates/default.json", "")
    for program in (".venv/bin/test-agent", ".venv/bin/make"):
        folder.write(program, '#!/bin/sh\necho "ran $*"').chmod(0o755)
    script = f"GITHUB_ENV=env; : > env\n{choose}\n. ./env\n{run}"
    out = subprocess.check_output(["/bin/sh", "-ec", script], cwd=folder.root, env={"PATH": ".venv/bin"}, text=True)
    assert ("--gate=regression" in out.splitlines()[-1], "test-agent accept" in out) == (
        has_a_baseline,
        not has_a_baseline,
    )
