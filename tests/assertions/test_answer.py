import pytest
from harness.judging import judge_text
from hypothesis import given
from hypothesis import strategies as st

from test_agent.core.redaction import Secrets
from test_agent.matchers.answer import is_blank
from test_agent.matchers.text_search import contains, equals


def judge(answer, expected, match="contains", absent="", secrets=None):
    checks = [judge_text(answer, "answer", expected, match=match, secrets=secrets)]
    return [*checks, judge_text(answer, "not_answer", absent, match=match)] if absent else checks


def passes(answer, *expectation):
    return all(check.verdict.passed for check in judge(answer, *expectation))


MATCHES = [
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
    # Words
    *((answer, "refund") for answer in ("refunded", "Refunds.", "refunding", "the refund's size", "pre-refund")),
    ("unavailable, then available", "available"),
    ("Он живёт в Лондоне", "Лондон"),
    ("首都は東京です", "東京"),
    ("首都はOsloです", "Oslo"),
    ("Oslo입니다", "Oslo"),
    ("เมืองหลวงคือกรุงเทพมหานคร", "กรุงเทพ"),
    ("ที่Oslo", "Oslo"),
    ("بالقاهرة", "قاهرة"),
    ("42km", "42"),
    ("42km", "km"),
    ("2024-03-01T10:00", "2024-03-01"),
    ("l’eau", "eau"),
    ("IBM™ won", "IBM"),
    ("C++17", "C++"),
    ("USD213", "USD"),
    ("Plan B² is best", "Plan B"),
    ("R² is 0.9", "R2"),
    *((answer, "Oslo") for answer in ("**Checking the page**Oslo", "the page**Oslo**")),
    ("**Mc**Donald", "McDonald"),
    ("**1.**213", "213"),
    # JSON escapes
    *((f'"Price 20{escape}Sold out"', "sold out") for escape in (r"\n", r"\t", r"\r\n", r"\u201c", r"\ud83d\ude00")),
    (r'"Troms\u00f8"', "Tromsø"),
    *((r"C:\new\table", expected) for expected in (r"C:\new\table", "table")),
    # Links and citations
    *((f"1987{mark} in Oslo", "1987 in Oslo") for mark in ("[1](u)", "[[1]](u)", "【1】", " [cite: 1, 2]", " [1](u)")),
    *(("[Mira](http://x/a_(b)) Voss", text) for text in ("Mira Voss", "http://x/a_(b)", "[Mira](http://x/a_(b))")),
    ("Oslo[1](http://x/source)", "x/source"),
    ("[213](u) km", "213 km"),
    *((answer, "3") for answer in ("[3]", "Ids: [3]", "The ids are [1, 3].", "[[1], [3]]", "It has 3 [4].")),
    ("It returned [1, 2, 3]", "1, 2, 3"),
    # Marks that are text
    *((answer, "A*") for answer in ("It got an A*.", "**A***", r"**A\***", "A*, B*", "`A*`")),
    *((answer, "_id") for answer in ("Use **_id**", "_id and user_id")),
    ("*.md and *.txt", "*.txt"),
    (r"**\_\_init\_\_**", "__init__"),
    ("1987* in Oslo", "1987 in Oslo"),
    *((text, text) for text in ("*", "†", "[1]", "__init__", "a * b", "2*3", "™", "²", "10²", "rows[1]")),
    ("The ids are [213].", "213"),
    *((answer, "213") for answer in ('{"ids":[213]}', "It is `[213]`", "It is **[213]**", '"[213]"', "[[1],[213]]")),
    ("50 m²", "50 m2"),
    ("10³", "10^3"),
    ("H₂O", "H2O"),
    # Dashes that are no sign
    *((answer, "213") for answer in ("- 213", "Staff - 213", "Staff—213", '"Staff"—213', "A-213", "5%-213%", "+213")),
    *((answer, "213") for answer in ("$5-$213", "5€-213€", "5 − 213", "3月-213月", "213,-", "(213–)", "($213)")),
    *((answer, "$213") for answer in ("Prices:\n- $213", "**Price:** - $213", "The price —$213— is high")),
    ("Price: $49.99- includes tax", "49.99"),
    ("Founded: - 1987", "1987"),
    *((f"{code}-1234", "1234") for code in ("RS", "KR", "CAD")),
    *((f"1,000{unit}-2,000{unit}", "2000") for unit in ("万円", "만원", "公里", " 平方公里")),
    ("UTC-5", "-5"),
]
# Either may be the answer.
SAME = [
    ("couldn’t", "couldn't"),
    ("Oʼ Brien", "O' Brien"),
    ("“Petrel”", '"Petrel"'),
    ("«Petrel»", "„Petrel“"),
    *((f"out{dash}of{dash}stock", "out-of-stock") for dash in "‐‑‒–—−－"),
    ("2024‑03‑01", "2024-03-01"),
    ("1980–1987", "1980-1987"),
    *((f"so{mark}ld{mark} out", "sold out") for mark in "\u200b\u200c\u200d\u200e\u2060\ufeff\u00ad"),
    ("✔\ufe0f", "✔"),
    *((f"was {mark}not{mark[::-1]} found", "was not found") for mark in ("*", "**", "***", "_", "__", "`", "**_")),
    ("**42** metres", "42 metres"),
    ("**42**[1] metres", "42 metres"),
    ("user\\_name", "user_name"),
    *((f"1987{mark} in Oslo", "1987 in Oslo") for mark in ("¹", "²³", "¹,²", "[1]", "[1][2]", "[^a]", "†", "[a]")),
    ("UK² and Oslo.³", "UK and Oslo."),
    ("Oslo【4:0†source】", "Oslo"),
    *((number, "4213") for number in ("4,213", "4'213", "4’213", "4\u00a0213", "4 213", "4{,}213", "4\\,213")),
    *((number, "1234567") for number in ("1,234,567", "1.234.567", "12,34,567", "1 234 567")),
    ("$4,213.50", "$4213.50"),
    ("4.213,50 €", "4213,50 €"),
    *((amount, "-$213") for amount in ("$-213", "−$213", "-**$213**", "-\\$213", "$213-")),
]
NEGATIVE = ("-$213", "$-213", "-€ 213", "-US$213", "-USD 213", "EUR -213", "‑213", "-**213**", "**-**213", "− 213")
NEGATIVE += ("-HKD 213", "-MXN 213", "-R213", "-RM213", "-Rp 213", "-zł213")
MISSES = [
    *((answer, "213") for answer in ("4,213", "2134", "213,000", "213.5", "0.213", "4\u202f213", "4'213")),
    *((answer, "5") for answer in ("-5", "about .5", "(−5)", "`-5`", '"-5"', "–5", "~.5", "温度是-5度", "x=-5")),
    *((f"It is {amount}.", "213") for amount in (*NEGATIVE, "$4{,}213$", "4,**213**", "2\u200b213", "213−")),
    ("It is -$213.", "$213"),
    ("It is $213.", "-$213"),
    ("In 2024: -213", "213"),
    ("3月气温是-5度", "5"),
    ("Balance 213.00-\nThank you", "213.00"),
    ("[1,-213]", "213"),
    ("-.5", ".5"),
    ("1½", "2"),
    ("3-5", "-5"),
    ("-50", "-5"),
    ("118 months", "18 months"),
    ("3.10", "3.1"),
    *((answer, "4213") for answer in ("4.213", "42,13", "4, 213", "4\n213", "14,213", "4,213,000", "4,213.5")),
    ("0,213", "0213"),
    ("café", "cafe"),
    ("cafe", "café"),
    ("q\u0301", "q"),
    ("\x1b[31mred", "31"),
    ("2*3", "23"),
    ("user_name", "username"),
    ("1987¹", "19871"),
    ("Oslo[1]", "1"),
    *(("10²", expected) for expected in ("10", "102", "10³")),
    ("50 m³", "50 m²"),
    ("rows[2]", "rows[1]"),
    ("no marks", "*"),
    *((answer, "A*") for answer in ("It got a B", "Grade **A**", "Grade *A*")),
    *(("5 rooms", "5*"), ("id", "_id"), ("_id_", "_id"), ("all .txt", "*.txt"), ("initial", "__init__")),
    *(("I found items", "items[5]"), ("see rows [2]", "rows[1]"), ("Rows[2]", "Rows[1]")),
    *((f"I could not find the count {mark}.", "3") for mark in ("[3]", "[3][4]", "[[3]](u)", "【3】", "[cite: 3]")),
    ("Not found [1](http://x/3).", "3"),
    ("[Docs](http://x/a)", "[Docs](http://x/b)"),
    ("4.**213**", "213"),
]
INSIDE_A_WORD = [
    ("unavailable", "available"),
    ("**un**available", "available"),
    ("un\u00adavailable", "available"),
    ("I cannot", "No"),
    ("nothing", "not"),
    ("cats", "cat"),
    ("refundable", "refund"),
    ("Mira Vossberg", "Mira Voss"),
    ("Mira Lind", "Mira Li"),
    ("недоступен", "доступен"),
    ("ανέφικτο", "φικτο"),
    ("Fußweg", "Fuß"),
    ("İzmir", "zmir"),
    ("I can’t", "I can"),
    ("It doesn't", "does"),
    ("B12X", "B12"),
    ("Plan B2", "Plan B"),
    ("Non‑refundable", "refundable"),
    ("un-available", "available"),
    ("50 m²", "50 m"),
]


@pytest.mark.parametrize(("answer", "expected"), MATCHES)
def test_a_match(answer, expected):
    assert contains(answer, expected)
    assert contains(answer, expected, whole_words=False)


@pytest.mark.parametrize(("one", "other"), SAME)
def test_typography_is_folded_on_both_sides(one, other):
    for answer, expected in ((one, other), (other, one)):
        assert equals(answer, expected)
        assert contains(f"So: {answer}.", expected)
        assert not passes(f"So: {answer}.", "So", "contains", expected)


@pytest.mark.parametrize(("answer", "expected"), MISSES)
def test_no_match(answer, expected):
    assert not contains(answer, expected, whole_words=False)
    assert not contains(answer, expected)
    assert not equals(answer, expected)


@pytest.mark.parametrize("amount", NEGATIVE)
def test_a_sign_is_found_wherever_it_stands(amount):
    assert contains(f"It is {amount}.", "-213")


@pytest.mark.parametrize(("answer", "text"), INSIDE_A_WORD)
def test_only_substring_looks_inside_a_word(answer, text):
    assert not passes(answer, text)
    assert passes(answer, text, "substring")
    assert passes(answer, answer, "contains", text)
    assert not passes(answer, answer, "substring", text)


def test_a_citation_after_a_space_is_no_part_of_the_answer():
    assert equals("Mira Voss [1]", "Mira Voss")
    assert contains("Mira [1, 2] Voss", "Mira Voss")


def test_a_failure_shows_the_near_miss():
    hint = 'Near miss: "Mira Vossberg". To accept a part of a word, set match to "substring".'
    assert judge("It is Mira Vossberg.", "mira voss")[0].evidence == ("| It is Mira Vossberg.", hint)
    assert judge("It is -213 now.", "213")[0].evidence[1:] == ('Near miss: "-213".',)
    assert judge("Bergen", "Oslo")[0].evidence == ("| Bergen",)


def test_a_near_miss_holds_no_part_of_a_secret():
    password = "hunter2*unavailable"
    [check] = judge(f"It is {password}", "available", secrets=Secrets([password]))
    assert "hunter" not in "".join(check.evidence[1:])


@pytest.mark.parametrize(
    ("answer", "pattern", "held"),
    [
        ("It is **42**\u200b metres", r"is \d+ metres", True),
        ("**42**", r"^\*\*42", True),
        ("O'Brien", "O’Brien", True),
        ("4,213", r"^\d,\d+$", True),
        ("**43** metres", "42 metres", False),
    ],
)
def test_a_regex_sees_the_answer_as_written_and_folded(answer, pattern, held):
    assert passes(answer, pattern, "regex") == held


def test_an_invisible_answer_is_no_answer():
    assert judge("\u200b\n", ".*", "regex")[0].message == "gave no answer"


WORDS = st.text("abcdeéøжλ", min_size=1, max_size=8)
AWKWARD = st.text("aßİ1 0,.'’*_`[]^¹²⁻†-−—$\\\u200b\u0301\u00a0\n東", max_size=12) | st.text(max_size=12)


@given(AWKWARD)
def test_any_text_matches_itself(text):
    assert is_blank(text) or (contains(text, text) and equals(text, text))


@given(AWKWARD, AWKWARD)
def test_each_rule_accepts_what_a_stricter_one_does(answer, expected):
    if not is_blank(expected):
        assert equals(answer, expected) <= contains(answer, expected) <= contains(answer, expected, whole_words=False)


@given(WORDS, st.text("xyz", max_size=2), st.text("xyz", max_size=5))
def test_a_word_takes_no_prefix_and_only_a_short_ending(word, prefix, ending):
    allowed = not prefix and len(ending) <= (3 if len(word) >= 4 else 0)
    assert contains(f"({prefix}{word.upper()}{ending})", word) == allowed


@given(st.lists(st.tuples(WORDS, st.sampled_from(["{}", "**{}**", "_{}_", "`{}`", "{}\u200b", "{}[1]"])), min_size=1))
def test_marks_around_words_change_nothing(words):
    bare, marked = " ".join(word for word, _ in words), " ".join(form.format(word) for word, form in words)
    assert equals(marked, bare) and equals(f"So {bare}", f"So {marked}")  # alone, `a[1]` is an index


NUMBERS = st.integers(-(10**10), 10**10)


@given(NUMBERS, NUMBERS, st.sampled_from(["", ",", "'", "\u202f"]), st.sampled_from(["", "$", "€ "]), st.data())
def test_a_number_matches_only_its_own_value(number, other, separator, currency, data):
    sign = data.draw(st.sampled_from("-−–‑")) if number < 0 else ""
    answer = f"It is {sign}{currency}{abs(number):,}.".replace(",", separator)
    for expected in (number, other, -number, number // 1000, number % 1000):
        assert contains(answer, str(expected)) == contains(answer, f"{expected:,}") == (expected == number)
