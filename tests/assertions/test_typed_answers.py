"""Answers that combine texts, answers by value, and `max_chars`."""

import json
from decimal import Decimal

import pytest
from harness import load
from harness.judging import judge_text

from test_agent.core.output import Unread
from test_agent.core.redaction import Secrets
from test_agent.matchers.answer import part_met, stands_in

CAPITAL = {"all": [{"any": ["Oslo", "Christiania"]}, "Norway", {"not": "Sweden"}]}


@pytest.mark.parametrize(
    ("answer", "value", "match", "fault"),
    [
        ("Christiania, Norway", CAPITAL, "contains", None),
        ("Oslo", CAPITAL, "contains", 'lacks "Norway"'),
        ("Norway", CAPITAL, "contains", 'lacks "Oslo" and lacks "Christiania"'),
        ("Oslo, Norway or Sweden", CAPITAL, "contains", 'contains the forbidden "Sweden"'),
        ("a", {"not": {"all": ["a", "b"]}}, "contains", None),
        ("b", {"not": {"any": ["a", "b"]}}, "contains", 'contains the forbidden "b"'),
        ("b", {"not": {"not": "a"}}, "contains", 'lacks "a"'),
        ("No", {"any": ["yes", "no"]}, "exact", None),
        ("No", {"not": "no"}, "exact", 'is exactly the forbidden "no"'),
        ("a1", {"all": [r"\d", {"not": "^A"}]}, "regex", 'matches the forbidden "^A"'),
        ("$19.50", "19.5", "number", None),
        ("112", "12", "number", "lacks the number 12"),
        ("twelve or 13", {"all": ["13", {"not": "12"}]}, "number", "has the forbidden number 12"),
        ("4 Mar 2021", "2021-03-04", "date", None),
        ("5 Mar 2021", "2021-03-04", "date", "lacks the date 2021-03-04"),
        ("03/04/2021", "2021-03-04", "date", "does not clearly give the date 2021-03-04"),
        ("03/04/2021", {"any": ["2021-03-04", "2021-05-05"]}, "date", "does not clearly give the date"),
        ("03/04/2021", {"not": "2021-03-04"}, "date", "may have the forbidden date 2021-03-04"),
        ("03/04/2021", {"not": "2021-05-05"}, "date", None),
        (" \u200b", {"not": "error"}, "contains", "gave no answer"),
    ],
    ids=json.dumps,
)
def test_an_answer_against_a_value(answer, value, match, fault):
    check = judge_text(answer, "answer", value, match=match)
    assert check.verdict == ("FAIL" if fault else "PASS") and (fault or "") in (check.message or "")
    assert stands_in(answer, value, match) == (not fault)


def test_a_failure_says_what_was_expected_and_what_the_answer_had():
    expected = 'Expected: ("Oslo" or "Christiania") and "Norway" and not "Sweden"'
    assert judge_text("Bergen", "answer", CAPITAL).evidence == ("| Bergen", expected)
    check = judge_text("Two for $19.52", "answer", "19.5", match="number", tolerance=Decimal("0.01"))
    assert check.message == "gave an answer that lacks the number 19.5 ± 0.01"
    assert check.evidence[1:] == ("Its numbers: 2, 19.52",)
    assert judge_text("None", "answer", "1", match="number").evidence[1:] == ("It has no number.",)
    assert "can be read as" in judge_text("03/04/2021", "answer", "2021-03-04", match="date").evidence[1]


def test_the_numbers_of_a_failure_hold_no_part_of_a_secret():
    check = judge_text("It is pin 0048151623!", "answer", "1", match="number", secrets=Secrets(["pin 0048151623!"]))
    assert "4815" not in check.evidence[1]


@pytest.mark.parametrize(
    ("value", "unread", "verdict"),
    [
        ({"not": "error"}, Unread("is cut", cut=True), "ERROR"),
        ({"not": "error"}, Unread("is not complete"), "ERROR"),
        ({"not": "error"}, Unread("has bad bytes", trusted_for="ascii"), "PASS"),
        ({"not": "fine"}, Unread("is not complete"), "FAIL"),
        ({"any": ["fine", {"not": "error"}]}, Unread("is not complete"), "PASS"),
    ],
)
def test_not_proves_nothing_of_an_answer_that_was_not_fully_read(value, unread, verdict):
    assert judge_text("fine", "answer", value, unread=unread).verdict == verdict


def test_the_part_that_an_answer_met_has_only_its_own_alternatives():
    assert part_met("Oslo, Norway", CAPITAL) == {"all": [{"any": ["Oslo"]}, "Norway"]}
    assert part_met("Oslo", CAPITAL) is None and part_met("Oslo", {"not": "Sweden"}) is None
    assert part_met("a c", {"any": [{"all": ["a", "b"]}, "c"]}) == {"any": ["c"]}


@pytest.mark.parametrize(
    ("answer", "unread", "verdict"),
    [("Tromsø\n", None, "PASS"), ("Tromsø!", None, "FAIL"), ("Oslo", Unread("is cut", cut=True), "ERROR")],
)
def test_max_chars(answer, unread, verdict):
    assert judge_text(answer, "max_chars", "6", unread=unread).verdict == verdict


DRILL = """type: drill
suite: app
parameters: [{{city: Oslo}}]
nodes:
  - name: one
    args: {{tool: shell_command, command: "echo Oslo, 4 March 2021, no: 7 for 19.5"}}
    assert:
{}
"""


@pytest.mark.parametrize(
    ("assertion", "error"),
    [
        ("{answer: yes, match: number}", "expected must be one number"),
        ("{answer: {not: 03/04/2021}, match: date}", "expected must be one date"),
    ],
)
def test_a_value_that_its_match_cannot_read_is_an_error_on_loading(folder, assertion, error):
    folder.drill_suite()
    folder.write("drills/d.yaml", DRILL.format(f"      - {assertion}"))
    load(folder).expect_errors(f"drills/d.yaml:8: {error}")


def test_a_drill_reads_unquoted_values_and_fills_placeholders(suite):
    suite.drill_suite()
    passing = [
        "{answer: {all: ['{{city}}', no, {not: yes}]}, max_chars: 80}",
        "{answer: {all: [007, 19.50]}, match: number}",
        "{answer: 20, match: number, tolerance: 0.5}",
        "{answer: 2021-03-04, match: date}",
    ]
    failing = ["{answer: {not: '{{city}}'}}"]
    for name, assertions in (("a", passing), ("b", failing)):
        suite.write(f"drills/{name}.yaml", DRILL.format("\n".join(f"      - {each}" for each in assertions)))
    suite.run().expect(1, "PASS: drill/a", "FAIL: drill/b", 'contains the forbidden "Oslo"')
