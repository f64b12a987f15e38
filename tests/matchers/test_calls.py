import pytest

from test_agent.matchers.calls import code_of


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
