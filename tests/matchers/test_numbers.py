"""The numbers in an answer."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from test_agent.matchers.numbers import has_number, numbers_seen, read_number

# Each answer, with all of its numbers.
ANSWERS = {
    "The total is **$19.50**.": "19.5",
    "It is 12.": "12",
    "112, 12.5 and .5": "112 12.5 0.5",
    "1,234 or 1'235 or 1\u202f236 or 1,23,456": "1234 1235 1236 123456",
    "1.234": "1.234",
    "19,50 € or 1.234,56 kr or 0,125": "19.5 1234.56 0.125",
    "1,2,3 and [100,200]": "1 2 3 100 200",
    "4 213": "4213 4 213",
    "12 000 and 1 234 567": "12000 1234567",
    "12\n345\t678": "12 345 678",
    "-5, −6, -$7, $-8, minus 9 and negative ten": "-5 -6 -7 -8 -9 -10",
    "10-12, 20 minus 5\n- 7": "10 12 20 5 7",
    "12% or 13 percent": "12 13",
    "12kg, USD13, €14, #15, 16th, 007": "12 13 14 15 16 7",
    "価格は12円": "12",
    "１２": "12",
    "1920x1080": "1920 1080",
    "1.2 million, $3.5M, 12k, 2bn, $4m, 5m, 2 dozen": "1200000 3500000 12000 2000000000 4000000 5 24",
    "1.5e3 and 2E-2": "1500 0.02",
    "1½ or ¾": "1.5 0.75",
    "0.10000000000000000000000000000000000001": "0.10000000000000000000000000000000000001",
    "A12, SKU12, ORD-12, item_12, 12ab34, v1.2, 1.2.3, 10³": "",
    "See http://127.0.0.1:8081/12 at 12:30, or [this](/page/12)": "",
    "Not found [12]. Oslo¹²": "",
    "On 2021-03-04 and 25/12/2022": "2021 2022",
    "1. Mug: 5\n2. Cup: 6": "5 6",
    '{"a":12,"b":"x\\n13"}': "12 13",
    "Twelve.": "12",
    "twenty-one, twenty two and a forty-five-year-old": "21 22 45",
    "one hundred and five": "105",
    "one thousand, two hundred and six": "1206",
    "two million three hundred thousand": "2300000",
    "between one hundred and two hundred": "100 200",
    "between twenty and five": "20 5",
    "a hundred, a dozen, half a million, two trillion": "100 12 500000 2000000000000",
    "three point five, two and a half million, one point two billion": "3.5 2500000 1200000000",
    "twenty\none": "20 1",
    "a million and a half": "1500000",
    "zero": "0",
    "I found that one item is left": "1",
    "That one is a third, or one third": "",
    "No one knows which one. First, the twenty-first, one by one": "",
    "hundreds, a few thousand, two-thirds, someone": "",
}


@pytest.mark.parametrize("answer", ANSWERS)
def test_the_numbers_of_an_answer(answer):
    assert numbers_seen(answer) == ANSWERS[answer].split()


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("19.50", "19.5"),
        ("007", "7"),
        ("$1,234", "1234"),
        ("19,5 €", "19.5"),
        ("+12%", "12"),
        ("-3", "-3"),
        ("six", "6"),
    ],
)
def test_an_expected_number(text, number):
    assert read_number(text) == Decimal(number)


@pytest.mark.parametrize("text", ["yes", "12 kg", "1 or 2", "1-2", "A12", "1/2", "NaN", "2021-03-04", "1.2.3", "<5"])
def test_an_expected_text_that_is_not_one_number_is_refused(text):
    with pytest.raises(ValueError, match="must be one number"):
        read_number(text)


@pytest.mark.parametrize(("answer", "held"), [("0.4", True), ("0.2", True), ("0.4" + "0" * 40 + "1", False)])
def test_a_tolerance_is_exact_and_includes_its_ends(answer, held):
    assert has_number(answer, "0.3", Decimal("0.1")) == held


@given(
    st.decimals(-(10**12), 10**12, places=2),
    st.sampled_from(["{}", "{:,}", "{:,.4f}"]),
    st.sampled_from(["{}", "It is {}.", "Total: **{}**", "({} USD)", "${}, I think", '{{"n": {}}}', "{}%"]),
)
def test_a_number_is_found_in_any_spelling_and_no_other_is(number, spelling, sentence):
    assert list(map(Decimal, numbers_seen(sentence.format(spelling.format(number))))) == [number]


PIECES = st.sampled_from([*"019.,-−e$kM ½\n[]²İſK٣", "one ", "and ", "a ", "half ", "million ", "mıllıon", "point "])


@given(st.lists(PIECES, max_size=12).map("".join) | st.text(max_size=12))
def test_any_text_can_be_searched(text):
    numbers_seen(text)
