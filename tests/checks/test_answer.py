import pytest

from test_agent.checks.answer import contains


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("It is **MIRA\n  voss**.", "Mira Voss"),
        ("Straße", "STRASSE"),
        ("cafe\u0301", "café"),
        ("１９８７", "1987"),
        ("9.", "9"),
        ("4,213 gauges and 213 people", "213"),
        ("1980-1987", "1987"),
        ("1987, 1991", "1987"),
        ("No.7", "7"),
        ("It is −5", "-5"),
        ("4\u202f213", "4 213"),
        ("\x1b[1mOs\x1b[0mlo", "Oslo"),
    ],
)
def test_a_match(answer, expected):
    assert contains(answer, expected)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        *((answer, "213") for answer in ("4,213", "2134", "213,000", "213.5", "0.213", "4\u202f213", "4'213")),
        *((answer, "5") for answer in ("-5", "about .5", "(−5)", "`-5`", '"-5"', "–5", "~.5")),
        ("1½", "2"),
        ("3-5", "-5"),
        ("-50", "-5"),
        ("118 months", "18 months"),
        ("café", "cafe"),
        ("cafe", "café"),
        ("q\u0301", "q"),
        ("\x1b[31mred", "31"),
    ],
)
def test_no_match(answer, expected):
    assert not contains(answer, expected)
