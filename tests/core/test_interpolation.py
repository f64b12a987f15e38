"""Values stay text. Each language's own interpreter says so."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from urllib.parse import parse_qs, urlsplit

import jq
import pytest
from harness import require_program
from hypothesis import given
from hypothesis import strategies as st

from test_agent.core.interpolation import Placeholders

NASTY = "a'b\"c $(echo ran) `echo ran` ${HOME} \\ * ; & -- {{v}} \\(1) */ %s\nEOF\n#é"
TEXTS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))


def fill(template, language, value=NASTY):
    return Placeholders({"v": value}, {}).fill(template, language)


@pytest.mark.parametrize("shell", sorted({"sh", *filter(shutil.which, ["bash", "dash"])}))
@pytest.mark.parametrize(
    ("template", "printed"),
    [
        ("printf %s {{v}}", "V"),
        ("printf %s x{v}y", "xVy"),
        ("printf %s '<{{v}}>'", "<V>"),
        ('printf %s "<{{v}}>"', "<V>"),
        ('printf %s "it\'s {{v}}"', "it's V"),
        ("printf %s 'a \"{{v}}'", 'a "V'),
        ('printf %s \\"{{v}}', '"V'),
        ('printf %s "$(printf %s {{v}})"', "V"),
        ("printf %s \"$(printf %s '({{v}}')\"", "(V"),
        ('printf %s "`printf %s {{v}}`"', "V"),
        ('printf %s "`printf %s \\"{{v}}\\"`"', "V"),
        ('printf %s "$(case x in x) printf %s {{v}};; esac)"', "V"),
        ('printf %s "${unset:-{{v}}}"', "V"),
        ('printf %s "${{v}}" "\\{{v}}"', "$V\\V"),
        ("v=own; printf %s ${v} {other} {{.Go}}", "own{other}{{.Go}}"),
        ("# don't {{v}}\nprintf %s {{v}}", "V"),
        ("cat <<EOF\nit's {{v}}\nEOF\nprintf %s {{v}}", "it's V\nV"),
        ("cat <<-'EOF'\n\t$x `y` \\ {{v}}\n\tEOF\nprintf %s '{{v}}'", "$x `y` \\ V\nV"),
        ("sh -c 'printf %s \"$1\"' sh {{v}}", "V"),
        ("sh -c true\nprintf %s eval {{v}}", "evalV"),
        ("cat <<'EOF'\ndon't\nEOF\nprintf %s {{v}}", "don't\nV"),
    ],
)
def test_in_a_shell_command(shell, template, printed):
    command = fill(template, "shell")
    ran = subprocess.run([shell, "-c", command], env=getattr(command, "variables", {}), capture_output=True, check=True)
    assert ran.stdout.decode() == printed.replace("V", NASTY)


@pytest.mark.parametrize(
    "template",
    [
        "sh -c 'echo {{v}}'",
        "true && env A=1 /bin/bash -ec \"echo '{{v}}'\" | cat",
        "cd .\neval echo {{v}}",
        'if true; then eval "echo {{v}}"; fi',
        "echo $(sh -c 'echo {{v}}')",
        "# don't\nsh -c 'echo {{v}}'",
    ],
)
def test_code_that_a_command_hands_on_takes_only_plain_words(template):
    command = fill(template, "shell", "Oslo 2.5")
    assert subprocess.check_output(["sh", "-c", command], env=command.variables) == b"Oslo 2.5\n"
    with pytest.raises(ValueError, match="pass it as an argument"):
        fill(template, "shell", "x; echo ran")


def test_a_placeholder_that_is_all_of_such_code_is_as_written():
    command = fill('sh -c "{{v}}"', "shell", "echo a; echo b")
    assert subprocess.check_output(["sh", "-c", command], env=command.variables) == b"a\nb\n"


def test_arithmetic_takes_only_a_number():
    command = fill("echo $(( ({{v}} + 1) * 2 ))", "shell", "20")
    assert subprocess.check_output(["sh", "-c", command], env=command.variables) == b"42\n"
    with pytest.raises(ValueError, match="not a whole number"):
        fill("echo $(( ({{v}} + 1) ))", "shell", "a[$(echo ran)]")


def test_a_placeholder_that_is_the_whole_is_as_written_and_an_unknown_one_is_an_error():
    assert fill("{{v}}", "shell", "echo a | wc") == "echo a | wc"
    with pytest.raises(ValueError, match="unknown placeholder 'vv'; did you mean 'v'"):
        fill("{{vv}}", "text")


@given(TEXTS | st.just(NASTY))
def test_in_sql_json_jq_and_urls(value):
    with closing(sqlite3.connect(":memory:")) as database:
        query = fill("SELECT /* it's {{v}} */ '<{{v}}>', 'it''s' -- {{v}}", "sql", value)
        assert database.execute(query).fetchall() == [(f"<{value}>", "it's")]
    assert json.loads(fill('{"a": "\\"{{v}}"}', "body", value)) == {"a": f'"{value}'}
    assert jq.first(fill('"<{{v}}>"', "jq", value), None) == f"<{value}>"
    for query in (urlsplit(fill("/p?a={{v}}&b=1", "url", value)).query, fill("a={{v}}&b=1", "body", value)):
        assert parse_qs(query, keep_blank_values=True) == {"a": [value], "b": ["1"]}


def test_outside_quotes_a_number_is_one_and_the_rest_is_a_string():
    with closing(sqlite3.connect(":memory:")) as database:
        rows = [database.execute(fill("SELECT 1-{{v}}, {{v}}", "sql", v)).fetchone() for v in ("-2", "1 OR 1")]
    assert rows == [(3, -2), (0, "1 OR 1")]
    assert [json.loads(fill("[{{v}}]", "body", v)) for v in ("7", "1, 2", "007")] == [[7], ["1, 2"], ["007"]]


@pytest.mark.slow
def test_in_javascript():
    code = fill("const v = 1; console.log(JSON.stringify(['{{v}}', \"{{v}}\", `${v}{{v}}`, {{v}}])) // {{v}}", "js")
    assert json.loads(subprocess.check_output([require_program("node"), "-e", code])) == [
        NASTY,
        NASTY,
        f"1{NASTY}",
        NASTY,
    ]
