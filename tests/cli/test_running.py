import os
import sys

import pytest
from harness import PseudoTerminal, finish


@pytest.fixture
def both_layers(suite):
    suite.replay("a", "return 1", "1")
    suite.write("cases/q.tsv", "Where?\tOslo\n")
    return suite


@pytest.mark.parametrize("env", [{}, {"GEMINI_API_KEY": "", "LP_BASE_URL": ""}, {"OPENAI_API_KEY": "another's"}])
def test_without_a_key_live_cases_are_skipped_or_stop_the_run(both_layers, env):
    run = both_layers.run
    ran = run(env=env).expect(0, "SUMMARY: 1 passed, 0 failed, 1 skipped\n", "set GOOGLE_API_KEY or GEMINI_API_KEY")
    assert ran.verdicts == {"replay/a": "PASS", "qa/q/oslo": "SKIP"}
    for args in (["live"], ["keyed"], ["all", "--require-live"]):
        run(*args, env=env).expect(2, "the live layer needs a model")
    run("cases", env=env).expect(2, "nothing was tested")
    run("scripts", "--require-live", env=env).expect(2, "no live case is selected")


@pytest.mark.parametrize(
    ("env", "verdict"),
    [
        ({"GOOGLE_API_KEY": "some-key"}, "PASS"),
        ({"GEMINI_API_KEY": "some-key"}, "PASS"),
        ({"LP_BASE_URL": "http://127.0.0.1:1"}, "PASS"),
        ({"LP_PROVIDER": "anthropic", "ANTHROPIC_API_KEY": "some-key"}, "PASS"),
        ({"LP_PROVIDER": "anthropic", "GEMINI_API_KEY": "some-key"}, "SKIP"),
    ],
)
def test_what_turns_the_live_layer_on(both_layers, env, verdict):
    both_layers.fake_agent('print("Oslo" if flag("--task") else 1); usage()')
    del both_layers.env["GEMINI_API_KEY"]
    assert both_layers.run(env=env).expect(0).verdicts["qa/q/oslo"] == verdict


def test_the_model_is_printed_stored_and_warned_of_if_it_drifts(both_layers):
    suite = both_layers
    suite.fake_agent('print("Oslo", flag("--model")); usage()')
    assert "warning" not in suite.run("live").expect(0, "model gemini-3.6-flash (gemini)").err
    suite.settings('[agent]\nmodel = "gemini-flash-latest"')
    suite.run("live").expect(0, "warning: the model gemini-flash-latest is an alias")
    suite.run("live", env={"LP_MODEL": "x-preview-05"}).expect(0, "warning: the model x-preview-05")
    assert suite.report["agent"]["model"] == "x-preview-05"
    assert "Oslo x-preview-05" in suite.everything_written()


def test_fail_fast_skips_the_running_and_the_waiting(suite):
    suite.replay("a", "return 1", "2")
    suite.replay("b", "while (true) {}", "1")
    suite.replay("c", "return 1", "1")
    ran = suite.run("--fail-fast", "-j", 2).expect(1, "SUMMARY: 0 passed, 1 failed, 2 skipped")
    assert ran.verdicts == {"replay/a": "FAIL", "replay/b": "SKIP", "replay/c": "SKIP"}


def test_jobs_run_side_by_side(suite):
    for name in "abc":
        suite.replay(name, "", "1")
    suite.fake_agent(f"""
        while len(open({str(suite.outside / "started")!r}).readlines()) < 3: time.sleep(0.01)
        print(1)
    """)
    suite.run("-j", 3, "--timeout", 30).expect(0)
    (suite.outside / "started").unlink()
    assert suite.run("-j", 1, "--timeout", 1).expect(1).verdicts["replay/a"] == "FAIL"


def test_the_timeout_flag_beats_the_file(suite):
    suite.replay("a", "while (true) {}", "1")
    suite.settings('[case."replay/a"]\ntimeout = 0.3\n[case."replay/*"]\ntimeout = 0.4\n[case."*"]\ntimeout = 0.5')
    suite.run().expect(1, "timed out after 0.3 s")
    suite.run("--timeout", 0.6).expect(1, "timed out after 0.6 s")
    suite.settings('[case."replay/*"]\ntimeout = 0.4\n[case."*"]\ntimeout = 0.5')
    suite.run().expect(1, "timed out after 0.4 s")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-j", "0"], "Invalid value"),
        (["--timeout", "nan"], "must be a number of seconds"),
        (["--nope"], "No such option"),
        (["determinstic"], "Did you mean 'deterministic'?"),
        (["--suite", "gone"], "is not a folder"),
    ],
)
def test_wrong_usage(both_layers, args, message):
    both_layers.run(*args).expect(2, message)


def test_colour_and_progress_are_for_terminals(suite):
    suite.replay("a", "return 1", "1")
    assert "\x1b" not in str(suite.run().expect(0))
    PseudoTerminal(suite).finish().expect(0, "\x1b[32m", "[0/1] replay/a")
    assert "\x1b[32m" not in PseudoTerminal(suite, env={"NO_COLOR": "1"}).finish().expect(0, "PASS: replay/a").out


def test_a_closed_pipe_changes_neither_the_report_nor_the_exit_code(suite):
    suite.replay("a", "return 1", "2")
    process = suite.start()
    process.stdout.close()
    process.stdout = None
    finish(process).expect(1)
    assert suite.report["complete"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_that_a_full_disk_lost_is_an_error(suite):
    suite.replay("a", "return 1", "2")
    with open("/dev/full", "w") as full:
        suite.run("list", "--json", stdout=full).expect(2, "cannot write the standard output: No space left")
        suite.run(stdout=full).expect(1, "cannot write the standard output")
        assert suite.report["complete"]
        suite.run("--unknown", stderr=full).expect(2)


def test_help_for_a_reader_that_has_gone_is_not_a_failed_case(suite):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        suite.run("--help", stdout=pipe).expect(2)


def test_heavy_imports_wait_until_they_are_needed(suite):
    suite.write("fixtures/a.html", "")
    suite.replay("a", suite.visit("a.html") + "return 1", "1")

    def imports(*args):
        ran = suite.run(*args, prefix=[sys.executable, "-X", "importtime"]).expect(0)
        return {line.rpartition("|")[2].strip() for line in ran.err.splitlines()}

    run = imports()
    assert "aiohttp.web_server" in run
    assert not run & {"jsonschema", "jq", "psutil", "pydantic", "jinja2", "yaml", "lightpanda"}
    assert not run & {"google.genai", "openai", "httpx2", "playwright"}
    assert "asyncio" not in imports("list") | imports("--suite", suite.root, "list")
    assert not imports("--help") & {"test_agent.cli.options", "test_agent.config"}


def test_aiohttp_is_imported_while_the_first_replay_runs(suite):
    suite.write("fixtures/a.html", "")
    suite.replay("a", suite.visit("a.html") + "return 1", "1")
    watched = """
import sys
from test_agent.__main__ import main
def watch(event, args):
    if event == "subprocess.Popen" and any(str(word).endswith("a.js") for word in args[1]):
        print("aiohttp came first:", "aiohttp" in sys.modules)
sys.addaudithook(watch)
del sys.argv[0]
main()
"""
    suite.run(prefix=[sys.executable, "-c", watched]).expect(0, "aiohttp came first: False")


def test_a_case_that_no_check_judged_is_not_green(suite):
    suite.replay("a", "return 1", "1")
    careless = """
import sys
from test_agent.__main__ import main
from contextlib import nullcontext
from test_agent.actions.script import Outcome, RunScript
RunScript.perform = lambda self, context: nullcontext(Outcome(context=context))
del sys.argv[0]
main()
"""
    suite.run(prefix=[sys.executable, "-c", careless]).expect(2, "ERROR: replay/a was not judged by any check")


def test_listing_replays_tables_and_scrapes_loads_no_asyncio(suite):
    suite.copy_repository()
    ran = suite.run("list", prefix=[sys.executable, "-X", "importtime"]).expect(0, "scrape/hn-live", "qa/static-qa")
    imported = {line.rpartition("|")[2].strip() for line in ran.err.splitlines()}
    assert "click" in imported and "asyncio" not in imported
