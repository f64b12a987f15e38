"""The columns `or` and `and` of a table, and its rows of numbers and dates."""

import subprocess
import sys

import pytest
from harness import lint, load

from test_agent.config.discovery import load_suite
from test_agent.core.errors import Diagnostics

HEADER = "task,expected,match,or,and,OR,and,not\n"


@pytest.mark.parametrize(
    ("row", "name", "assertions"),
    [
        ("Oslo", "oslo", [("answer", "Oslo", "contains")]),
        ("Oslo,,,,Kristiania", "oslo", [("answer", {"any": ["Oslo", "Kristiania"]}, "contains")]),
        ("a,substring,b,c,d,e", "a", [("answer", {"all": [{"any": ["a", "b", "d"]}, "c", "e"]}, "substring")]),
        ("19.50,Number,,,,,20", "19-50", [("answer", "19.50", "number"), ("answer", {"not": "20"}, "number")]),
        ("5,number,,,,,sold out", "5", [("answer", "5", "number"), ("not_answer", "sold out", "contains")]),
        ("2021-03-04,date", "2021-03-04", [("answer", "2021-03-04", "date")]),
    ],
)
def test_a_row_is_named_by_its_expected_cell_and_asks_for_all_of_its_cells(folder, row, name, assertions):
    folder.write("cases/a.csv", f"{HEADER}Ask,{row}\n")
    assert load(folder).expect_no_errors().warnings == []
    (case,) = load_suite(folder.root, {}, Diagnostics()).cases
    assert case.id == f"qa/a/{name}"
    assert [(spec.type, spec.value, spec.options["match"]) for spec in case.assertions] == assertions


@pytest.mark.parametrize(
    ("row", "error"),
    [
        ("many,number", "expected must be one number"),
        ("03/04/2021,date", "expected must be one date, such as 2021-03-25; '03/04/2021' can be read as"),
        ("1,number,,,few", "the cell under `or` must be one number"),
        ("a,regex,,(", "the cell under `and` has a bad regex"),
        (",,Oslo", "the expected text is empty"),
    ],
)
def test_a_cell_that_its_match_cannot_read_is_an_error(folder, row, error):
    folder.write("cases/a.csv", f"{HEADER}Ask,{row}\n")
    load(folder).expect_errors(f"cases/a.csv:2: {error}")


@pytest.mark.parametrize("column", ["brand", "for", "or_else"])
def test_a_column_that_resembles_or_and_and_is_only_ignored(folder, column):
    folder.write("cases/a.csv", f"task,expected,{column}\nAsk,Oslo,x\n")
    load(folder).expect_warnings(f"the column '{column}' is ignored")


@pytest.mark.parametrize(
    ("row", "warning"),
    [
        ("Is it Bergen?,Oslo,,Bergen", "'Bergen' is in the task itself"),
        ("Is it Oslo?,Oslo,,,Norway", None),
        ("Buy twelve,12,number", "'12' is in the task itself"),
        ("Open http://127.0.0.1:8081/12,12,number", None),
        ("After 4 March 2021?,2021-03-04,date", "is in the task itself"),
        ("Ask,seven,,7", "'7' is a bare small number"),
        ("Ask,7,,,mugs", None),
        ("Ask,New York,,NYC,,,,York", None),
        ("Ask,NYC,,,New York,,,York", "no answer can pass"),
        ("Ask,19.50,number,,,,,19.5", "no answer can pass"),
        ("Ask,a,exact,,b", "cannot also equal"),
    ],
)
def test_lint_weighs_all_the_cells_of_a_row(folder, row, warning):
    folder.write("cases/a.csv", f"{HEADER}{row}\n")
    assert [warning in each for each in lint(folder).expect_no_errors().warnings] == ([True] if warning else [])


def test_lint_finds_an_alternative_that_a_script_hard_codes(folder):
    folder.write("cases/a.csv", f"{HEADER}Ask,12,number,13\n")
    folder.turns("qa/a/12", [{"text": "thirteen"}])
    lint(folder).expect_warnings("hard-codes the expected text")


def test_plain_texts_and_a_golden_that_holds_load_none_of_the_libraries():
    code = """
import sys
import test_agent.assertions.answer, test_agent.assertions.golden, test_agent.formats.qa.loader
from test_agent.matchers.answer import stands_in
assert stands_in("a", {"any": ["a"]}) and "test_agent.matchers.lenient_difference" not in sys.modules
from test_agent.matchers.lenient_difference import lenient_differences
assert not list(lenient_differences([[1], [2]], [[2], [1]], [()], {}))
assert not {"dateutil", "text_to_num", "deepdiff"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
