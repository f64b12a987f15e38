import pytest
from harness.judging import judge_text

from test_agent.core.results import Verdict
from test_agent.matchers.javascript import DEFAULT_CALLS, code_of


@pytest.mark.parametrize(
    "script",
    [
        'const url = "http://a"; page.goto(url)',
        "const url = `http://${host}/`; page.goto(url)",
        "const quote = /[\"'/]/; page.goto(url)",
        "const half = a / 2; page.goto(url); b / 2",
        "`${await page.goto(url)}`",
        "`${{a: `}`}.a}//`; page.goto(url)",
        "// it's here\npage.goto(url)",
        "'\\''; /* a */ page.goto(url) /* b */",
    ],
)
def test_a_call_is_seen(script):
    assert "goto(" in code_of(script)


@pytest.mark.parametrize(
    "script",
    [
        "// goto(",
        "/*\ngoto(\n*/",
        "/* goto(",
        "'goto('",
        '"\\" goto("',
        "`${a} goto(`",
        "x = /goto(.)/",
        "`${a /* goto( */}`",
    ],
)
def test_words_are_no_call(script):
    assert "goto(" not in code_of(script)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("// page.goto(url); page.extract({})", "without any code"),
        ("/* goto( */ const extract = () => 1; // goto(\nreturn [extract()]", "never calls goto("),
        ('return ["goto(", `extract(`]', "never calls goto( or extract("),
    ],
)
def test_a_script_with_calls_only_in_comments_or_strings_fails(script, message):
    check = judge_text(script, "calls", DEFAULT_CALLS[0], also=DEFAULT_CALLS[1:])
    assert check.verdict is Verdict.FAIL and message in check.message
