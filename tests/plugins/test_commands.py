"""Plugins' reporters, mutants and perturbations, and the commands that take their names."""

import json

from harness import sh, step
from harness.plugins import with_a_plugin

import test_agent

FETCHER = "say(task); print(urllib.request.urlopen(task).read().decode())"
# It breaks only once the attempt is under way, after it was tried on the control's pages.
LATE = """
    SEEN = []
    def late(page):
        SEEN.append(page)
        return dataclasses.replace(page, text="Bergen") if len(SEEN) == 1 else sys.exit(0)
"""


def results_of(suite):
    return {name: f"{case['variant']['label']} {case['message']}" for name, case in suite.cases.items()}


def test_a_reporter_that_is_broken_is_exit_2_and_leaves_no_earlier_report(suite):
    reporters = {"fine": "lambda run: run.summary", "crash": "lambda run: sys.exit(0)", "none": "lambda run: None"}
    with_a_plugin(suite, reporters=reporters)
    suite.drill("d", sh("true", {"exit_code": "0"}))
    files = {name: suite.write(f"{name}.txt", "all passed") for name in reporters}
    suite.run(*(f"--report={name}={path}" for name, path in files.items())).expect(
        2,
        "error: the reporter crash of the plugin checks.py crashed at checks.py:6 with SystemExit: 0",
        "error: the reporter none of the plugin checks.py returned None, and must return str",
    )
    assert {name: path.read_text() for name, path in files.items() if path.exists()} == {"fine": "1 passed, 0 failed"}


def test_a_run_that_does_not_start_leaves_no_earlier_report_and_costs_no_file_of_the_suite(suite):
    with_a_plugin(suite, "print('loading')", reporters={"csv": "lambda run: ''"})
    suite.drill("d", sh("touch ran", {"exit_code": "0"}))
    for args, message in (
        (["--report", "cvs=old.csv"], "--report names an unknown reporter 'cvs'; did you mean 'csv'?"),
        (["--report", "csv=old.csv", "--report", "csv"], "must be NAME=FILE"),
        (["report", "--report", "csv=old.csv", "--report", "csv=b"], "The report csv is asked for twice"),
    ):
        old = suite.write("old.csv", "all passed")
        assert suite.run(*args).expect(2, message).err.count("loading") <= 1
        assert not old.exists()
    suite.run("--report", "csv=checks.py").expect(2, "--report csv=checks.py names a file of the suite")
    assert (suite.root / "checks.py").exists() and not (suite.root / "ran").exists()


def test_mutants_of_each_sort_and_that_no_crash_kills_one(suite):
    suite.agent(FETCHER)
    suite.write("fixtures/a.json", '{"city": "Oslo"}')
    mutants = {
        "answer": "lambda case: [WrongAnswer('Bergen'), WrongAnswer(case.text)]",
        "result": "lambda case: [WrongResult({**case.json, 'city': 'Bergen'}), WrongResult(case.json)]",
        "pages": "lambda case: [WrongPages(lambda page: dataclasses.replace(page, status=500))]",
        "idle": "lambda case: [WrongPages(lambda page: page)]",
        "late": "lambda case: [WrongPages(late)]",
        "crash": "lambda case: 1 / 0",
        "none": "lambda case: None",
        "text": "lambda case: ['Bergen']",
    }
    picky = "lambda check: Passed() if 'Oslo' in check.text else 1 / 0"
    with_a_plugin(suite, LATE, mutants=mutants, assertions={"picky": picky})
    for name, assertions in (("weak", [{"jq": 'has("city")'}]), ("picky", [{"answer": "Oslo"}, {"picky": "1"}])):
        suite.write(f"cases/{name}.yaml", json.dumps({"task": f"{suite.url}/a.json", "assert": assertions}))
        suite.turns(f"task/{name}", [{"text": "Hello"}])
    suite.drill("d", step("http_request", {"contains": "Oslo"}, url="/a.json"))
    suite.run("mutate").expect(1)
    results, mutant = results_of(suite), "ERROR the mutant {} of the plugin checks.py ".format
    assert results["task/weak answer"].startswith("KILLED")
    assert results["task/weak result"] == "SURVIVED a result that the plugin has made wrong passes"
    assert results["drill/d pages"].startswith("KILLED it fails at step 1")
    assert not {"task/weak pages", "drill/d answer", "drill/d result", "drill/d idle"} & results.keys()
    assert results["drill/d late"] == mutant("late") + "crashed at checks.py:5 with SystemExit: 0"
    assert results["drill/d crash"].startswith(mutant("crash") + "crashed")
    assert results["drill/d none"] == mutant("none") + "returned None, and must return list"
    assert results["drill/d text"].startswith(mutant("text") + "listed a value of the type str")
    for name in ("boast", "answer"):  # its other assertion fails too
        assert results[f"task/picky {name}"].startswith("ERROR it could not be judged by its picky assertion")


def test_a_crash_on_the_result_of_an_earlier_run_is_no_reason_to_skip_a_mutant(suite):
    with suite.answering({"a": ['["Oslo"]']}):
        with_a_plugin(suite, assertions={"odd": "lambda check: 1 / 0 if '[' in check.text else Failed('no')"})
        settings = suite.read("test-agent.toml") + '\n[case."qa/*"]\nassert = [{ jq = "length == 1" }'
        suite.write("test-agent.toml", settings + "]")
        assert test_agent.run(suite.root, env=suite.env)
    suite.write("test-agent.toml", settings.replace("== 1", "> 0") + ', { odd = "1" }]')
    suite.run("mutate", "--html=a.html").expect(2, "ERROR: qa/a/a~earlier could not be judged by its odd assertion")
    assert "ZeroDivisionError" in suite.read("a.html")


def test_a_perturbation_that_is_broken_neither_holds_nor_breaks(suite):
    suite.agent(FETCHER)
    suite.write("fixtures/a.html", "Oslo")
    perturbations = {
        "moved": "lambda page: dataclasses.replace(page, text=f'{page.earlier_visits} {page.media_type} {page.url}')",
        "idle": "lambda page: page",
        "late": "late",
        "none": "lambda page: None",
        "status": "lambda page: dataclasses.replace(page, status='500')",
        "url": "lambda page: dataclasses.replace(page, url='/b')",
    }
    with_a_plugin(suite, LATE, perturbations=perturbations, reporters={"ids": "lambda run: str(len(run.cases))"})
    suite.write("cases/a.yaml", json.dumps({"task": f"{suite.url}/a.html", "assert": [{"answer": "Oslo"}]}))
    suite.turns("task/a", [{"text": "Hello"}])
    flags = (f"--with={name}" for name in perturbations)
    suite.run("perturb", "-k", "@scripted", "--report", "ids=n", *flags).expect(1, f"| 0 text/html {suite.url}/a.html")
    results = {name.partition(" ")[2]: line for name, line in results_of(suite).items()}
    assert results["moved"].startswith("BROKE") and results["idle"] == "SKIP it changes none of the case's pages"
    for name, what in {"late": "crashed", "none": "returned None", "status": "returned a page", "url": "may"}.items():
        assert results[name].startswith(f"ERROR the perturbation {name} of the plugin checks.py {what}")
    assert suite.read("n") == str(len(results))
    suite.run("perturb", "--with", "movd").expect(2, "Invalid value for '--with': 'movd' is not one of", "'moved'")


def test_lint_and_doctor_load_the_plugins(suite):
    with_a_plugin(suite, "sys.exit(0)")
    suite.drill("d", sh("true"))
    for command in ("lint", "doctor"):
        suite.run(command).expect(2, "checks.py:2: the plugin checks.py cannot be loaded: SystemExit: 0")
