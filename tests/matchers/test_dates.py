"""The dates in an answer."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from test_agent.matchers.dates import dates_seen, has_date, read_date

SPELLINGS = [
    *("2021-03-24", "2021/3/24", "2021.03.24", "2021-03-24T23:30:00-08:00", "2021-03-24 00:00:00", "2021年3月24日"),
    *("March 24th, 2021", "Mar. 24 2021", "MARCH 24,2021", "March the 24th, 2021", "2021 March 24", "2021‑03‑24"),
    *("24 Mar 2021", "the 24th of March 2021", "24th March, 2021", "24-Mar-2021", "24MAR2021", "24. March 2021"),
    *("24/03/2021", "3/24/2021", "24.03.2021", "24-3-2021", "**March 24**, 2021", "the twenty-fourth of March 2021"),
    *("Wednesday, March 24, 2021 at 3:15 PM", "Wed, 24 Mar 2021 10:00:00 GMT", "Wed Mar 24 10:00:00 UTC 2021"),
]


@pytest.mark.parametrize("text", SPELLINGS)
def test_a_usual_spelling_is_read_on_both_sides(text):
    assert read_date(text) == date(2021, 3, 24)
    assert dates_seen(f"Order 12 was sent on {text}. It has 3 items.") == ["2021-03-24"]


@pytest.mark.parametrize(
    ("answer", "seen"),
    [
        ("From 2021-03-04 to Sept 9, 2021", ["2021-03-04", "2021-09-09"]),
        ("March 4–6, 2021", ["2021-03-04", "2021-03-06"]),
        ("4 and 6 March 2021", ["2021-03-04", "2021-03-06"]),
        ("the twenty-third of May 2021, or May third, 2021", ["2021-05-23", "2021-05-03"]),
        ("Mar 4 – Apr 2, 2021 or 5 May to 1 June 2021", ["2021-03-04", "2021-04-02", "2021-05-05", "2021-06-01"]),
        ("Dec 28 - Jan 3, 2021", ['"Dec 28" (which has no year)', "2021-01-03"]),
        ("Item 12 - 4 March 2021", ["2021-03-04"]),
        ("04/04/2021", ["2021-04-04"]),
        ("12/25/21, 4-Mar-99 or Mar 5, '21", ["2021-12-25", "1999-03-04", "2021-03-05"]),
        ("03/04/2021", ['"03/04/2021" (which can be read as 2021-03-04 or 2021-04-03)']),
        ("21-03-24", ['"21-03-24" (which can be read as 2021-03-24 or 2024-03-21)']),
        ("On March 4, 21 people came", ['"March 4" (which has no year)']),
        ("29 February", ['"29 February" (which has no year)']),
        ("today, yesterday, next Monday, 3 days ago, March 2021, in 2021", []),
        ("31 February 2021, 2021-13-04, 12021-03-04, 2021-03-045, A2021-03-04, 1.2.21, 10.12.25.21", []),
        ("Omar 4, 2021 and 4 marchers 2021", []),
    ],
)
def test_the_dates_of_an_answer(answer, seen):
    assert dates_seen(answer) == seen


@pytest.mark.parametrize(
    ("answer", "found"),
    [
        ("03/04/2021", None),
        ("4 March", None),
        ("03/04/2021, that is 4 March 2021", True),
        ("05/06/2021", False),
        ("5 March", False),
        ("14 March 2021", False),
    ],
)
def test_what_may_be_the_date_is_neither_found_nor_absent(answer, found):
    assert has_date(answer, "2021-03-04") is found


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("03/04/2021", "can be read as 2021-03-04 or 2021-04-03"),
        ("March 4", "has no year"),
        ("12/25/55", "has no century"),
        *((text, "is not") for text in ("today", "2021", "March 2021", "2021-02-30", "before 2021-03-04", "44259")),
        ("2021-03-04 or 2021-03-05", "is not"),
    ],
)
def test_an_expected_text_that_is_not_one_date_is_refused(text, why):
    with pytest.raises(ValueError, match=f"must be one date.*{why}"):
        read_date(text)


@given(
    st.dates(date(1000, 1, 1), date(2999, 12, 31)),
    st.sampled_from(["%Y-%m-%d", "%B %d, %Y", "%a %d %b %Y %H:%M", "%d/%m/%Y", "%m/%d/%Y"]),
)
def test_a_date_is_found_unless_it_reads_two_ways(day, spelling):
    reads_two_ways = "/" in spelling and day.month != day.day <= 12
    assert has_date(f"It was {day:{spelling}}.", str(day)) is (None if reads_two_ways else True)


PIECES = st.sampled_from([*"0139 ,./-'٣", "2021", "31", "may", "ſep", "Aprıl", "th", " of ", "first "])


@given(st.lists(PIECES, max_size=10).map("".join))
def test_any_text_can_be_searched(text):
    dates_seen(text)
