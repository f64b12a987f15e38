import pytest
from harness import USAGE, load


def reading_turns():
    return [
        {"tool": "goto", "args": {"url": {"$extract": r"http://\S+html"}}},
        {"tool": "markdown", "args": {}},
        {"text": {"$extract": r"Founded\D+(\d+)", "group": 1}, "usage": {"input": 1000, "output": 50}},
    ]


@pytest.mark.parametrize(("year", "code", "line"), [("1987", 0, "PASS"), ("1978", 1, "FAIL"), ("21987", 1, "FAIL")])
def test_the_real_agent_answers_from_the_page(suite, year, code, line):
    suite.write("fixtures/about.html", f"<p>Founded in {year}.")
    suite.write("cases/facts.tsv", f"Open {suite.url}/about.html and say when it began\t1987\n")
    with suite.model(reading_turns()):
        ran = suite.run("live").expect(code, f"{line}: qa/facts/1987", "    | $usage input=", "model scripted")
    [case] = suite.report["cases"]
    assert case["tokens"] > 1050
    assert f"{case['tokens']:,} tokens" in ran.out


def test_the_real_agent_is_held_to_the_ceiling(suite):
    suite.write("cases/a.tsv", "Say it\tyes\n")
    with suite.model([{"text": "yes", "usage": {"input": 900, "output": 200}}]):
        suite.run(env={"MAX_TOKENS": "1100"}).expect(0)
        suite.run(env={"MAX_TOKENS": "1099"}).expect(1, "used 1,100 tokens, over the ceiling of 1,099")


def test_tasks_and_answers_are_plain_text(suite):
    tasks = ["-5 degrees", "--help", "$(touch made) `id` $HOME", 'it\'s "quoted" {task} {0} %s \\n']
    suite.write("cases/a.tsv", "".join(f"{task}\t{task}\n" for task in tasks) + "It is -5 today\t-5")
    with suite.model([{"text": {"$extract": ".+"}}]):
        suite.run().expect(0, "SUMMARY: 5 passed, 0 failed")
    assert not list(suite.outside.rglob("made"))


@pytest.mark.parametrize(
    ("agent", "evidence"),
    [
        ('print("Oslo"); usage(); sys.exit(1)', "exited with code 1"),
        ('print("Oslo", flush=True); usage(); time.sleep(60)', "timed out after 2 s"),
        ('print("Oslo", flush=True); usage(); os.kill(os.getpid(), 9)', "killed by signal 9"),
        ('print("Oslo", file=sys.stderr); print("No idea"); usage()', 'lacks "Oslo"'),
        ("usage()", "gave no answer"),
        ('print("Oslo")', "the token ceiling can't be checked"),
        (f'print("Oslo\\n{USAGE}")', "the token ceiling can't be checked"),
        ('print("Oslo"); usage("$usage input=0 cached=0 cache_creation=0 output=0")', "can't be checked"),
        ('print("Oslo"); usage(); usage("$usage total=lots")', "can't be checked"),
        ('print("Oslo"); usage("$usage input=900 cached=0 cache_creation=0 output=200")', "used 1,100 tokens"),
        ('print("Oslo"); usage("$usage prompt=1 completion=9 total=10 cached=990 cache_creation=1")', "used 1,001"),
        ('print("Oslo"); usage("$usage prompt=1 completion=9 total=2000 cached=0 cache_creation=0")', "used 2,000"),
        ('usage("$usage total=5000"); sys.exit(1)', "FAIL: qa/a/oslo used 5,000 tokens"),
    ],
)
def test_an_answer_that_looks_right_still_fails(suite, agent, evidence):
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.fake_agent(agent)
    timeout = 2 if "sleep" in agent else 60
    suite.run("--timeout", timeout, env={"MAX_TOKENS": "1000"}).expect(1, "FAIL: qa/a/oslo", evidence)


def test_every_row_runs_though_the_agent_reads_its_input(suite):
    suite.write("cases/a.tsv", "one\tone\ntwo\ttwo\nthree\tthree")
    suite.fake_agent('assert sys.stdin.read() == ""; print(flag("--task")); usage()')
    with open(suite.root / "cases/a.tsv") as table:
        suite.run("-j", 1, stdin=table).expect(0, "SUMMARY: 3 passed, 0 failed")


def test_the_columns_of_a_header(suite):
    rows = [
        ("id", "Task", "Expected", "match", "not", "tags"),
        ("exact-yes", "  MIRA   voss", "Mira Voss", "exact", "", "a, b"),
        ("exact-no", "It is Mira Voss", "Mira Voss", "exact"),
        ("regex-yes", "In 1987.", r"IN 19\d\d", "regex"),
        ("regex-no", "In 2087.", r"19\d\d", "regex"),
        ("regex-endless", "a" * 60 + "!", "^(a+)+$", "regex"),
        ("word-no", "Czechoslovakia", "Oslo"),
        ("substring-yes", "Czechoslovakia", "Oslo", "Substring"),
        ("not-yes", "Oslo", "Oslo", "", "Bergen"),
        ("not-no", "Oslo or bergen", "Oslo", "", "Bergen"),
    ]
    suite.write("cases/a.tsv", "\n".join("\t".join(row) for row in rows))
    suite.settings('[case."*endless"]\ntimeout = 4')
    suite.fake_agent('print(flag("--task")); usage()')
    ran = suite.run().expect(1, "has a regex that timed out after 4 s", 'Near miss: "Czechoslovakia"')
    assert ran.verdicts == {f"qa/a/{row[0]}": "PASS" if row[0].endswith("yes") else "FAIL" for row in rows[1:]}
    assert suite.listed()[0]["tags"] == ["a", "b"]


def test_a_spreadsheets_tasks_reach_the_agent(suite):
    suite.write("cases/a.csv", 'Open the café;Zoë Ré\r\n"Say ""two""\nlines";1987\r\n'.encode("cp1252"))
    answers = {"Open the café": "Zoë Ré", 'Say "two"\nlines': "1987"}
    suite.fake_agent(f'print({answers!r}[flag("--task")]); usage()')
    assert suite.run().expect(0).verdicts == {"qa/a/zoë-ré": "PASS", "qa/a/1987": "PASS"}


def test_a_third_column_without_a_header_is_ignored_with_a_warning(suite):
    suite.write("cases/a.tsv", "Where?\tOslo\tasked by support\n")
    suite.fake_agent('print("Oslo"); usage()')
    suite.run().expect(0, "PASS: qa/a/oslo", "warning: cases/a.tsv:1: columns after the second are ignored")


bad_tables = pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "ok\tfine\n\nno tab here\n", "a.tsv:3: a row needs a task, a tab and the expected text"),
        ("a.tsv", "ok\tfine\nonly a task\t\n", "a.tsv:2: a row needs"),
        ("a.tsv", "ok\tfine\n\tonly expected\n", "a.tsv:2: the task is empty"),
        ("a.tsv", "task\t\tnote\n", "a.tsv:1: the expected text is empty"),
        ("a.tsv", "Where?,Oslo\n", "name a table with commas or semicolons .csv"),
        ("a.tsv", "# nothing\n", "a.tsv:1: this table has no rows"),
        ("a.tsv", '"first\tx\nsecond\t5"\n', "a.tsv:1: a quote opens here and closes in a later row"),
        ("a.tsv", "task\texpected\tnott\nq\ta\tb\n", "a.tsv:1: unknown column 'nott'; did you mean 'not'?"),
        ("a.tsv", "task\texpected\nq\ta\tb\n", "a.tsv:2: this row has 3 cells"),
        ("a.tsv", "task\texpected\tmatch\nq\t(\tregex\n", "a.tsv:2: expected has a bad regex"),
        ("a.tsv", "task\texpected\tmatch\nq\ta\tregexp\n", "a.tsv:2: unknown match 'regexp'"),
        ("a.tsv", "task\texpected\tid\nq\ta\t../x\n", "a.tsv:2: the id '../x'"),
        ("a.tsv", "task\texpected\tid\nq\ta\tx\nr\tb\tX\n", "a.tsv:3: qa/a/X differs only in letter case"),
        ("a.tsv", "q1\ta\nq1\ta\n", "is also the id of cases/a.tsv:1"),
        ("a.tsv", "é\ta\n".encode() + "é\tb\n".encode("cp1252"), "a.tsv:2: is not valid UTF-8"),
        ("a.tsv", "q" * 100_001 + "\ta\n", "a.tsv:1: the task is longer than the limit"),
        ("a.csv", "Here, who?;Mira\nHere, when? 1987\n", "a.csv:2: a row needs a task, a semicolon"),
        ("a.tsv", "task\texpected\tnot_contains\nq\ta\tb\n", "a.tsv:1: unknown column 'not_contains'"),
        ("a.csv", "a,b;c\n", "a.csv:1: could be split at more than one character"),
        ("a.csv", "ok,fine\nOpen it, and tell,Oslo\n", "a.csv:2: this row can be split in two ways"),
        ("a.csv", "How many,4,213\n", "a.csv:1: this row can be split in two ways"),
    ],
    ids=lambda value: str(value)[:30],
)


@bad_tables
def test_a_bad_table_is_refused(folder, name, content, message):
    folder.write(f"cases/{name}", content)
    load(folder).expect_errors(message)


@bad_tables
def test_a_bad_table_stops_the_run_before_any_case(suite, name, content, message):
    suite.write(f"cases/{name}", content)
    suite.replay("fine", "return 1", "1")
    suite.fake_agent("usage()")
    suite.run().expect(2, message)
    assert suite.notes("started") == []


def test_ids_come_from_the_expected_text(folder):
    folder.write("cases/a.tsv", f"a\tMira  Voss!\nb\t東京\nc\t{'long ' * 20}\nd\tyes\ne\tYes\nf\t%\n")
    ids = [name.removeprefix("qa/a/") for name in load(folder).expect_no_errors().ids]
    assert ids == ["mira-voss", "東京", "-".join(["long"] * 8), "yes-18ac3e", "yes-3f79bb", "252f10"]


def test_ids_keep_what_matching_folds_away(folder):
    ids = {"4,213": "4-213", "1987¹": "19871", "a**b**c": "a-b-c", "x\u200by": "x-y", "Oʼ IBM™[1]": "oʼ-ibmtm-1"}
    folder.write("cases/a.tsv", "".join(f"Say it\t{expected}\n" for expected in ids))
    assert load(folder).expect_no_errors().ids == [f"qa/a/{name}" for name in ids.values()]


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("Which word?,expected\nWhere?,Oslo\n", "1: this row is read as a case"),
        ("task,expected,stage,notice\nWhere?,Oslo,a,b\n", "1: the column 'notice' is ignored"),
        ("task,expected,tags\nHow many?,4,213\n", "2: the expected text is read as 4"),
        ('q1,"abc\nq2,def\nq3,12"\n', "1: a quoted cell here continues"),
    ],
)
def test_a_doubtful_table_gets_a_warning(folder, content, warning):
    folder.write("cases/a.csv", content)
    load(folder).expect_warnings(f"cases/a.csv:{warning}")


def test_an_ascii_locale_changes_nothing(suite):
    suite.write("cases/a.tsv", "Say Tromsø\tTromsø\n")
    with suite.model([{"text": {"$extract": "Tr.*"}}]):
        suite.run(env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}).expect(0, "PASS: qa/a/tromsø")
