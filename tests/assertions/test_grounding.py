"""`grounded`, and the assertions that read an answer as JSON."""

import json

import pytest
from harness.deeds import chat, judged, log_of, sent

from test_agent.core.output import JsonResult, Output

MEMORY = "FAIL it answered from memory: no tool or page had shown the model"


def read(text):
    return ("markdown", {}, text)


@pytest.mark.parametrize(
    ("expected", "answer", "exchanges", "result"),
    [
        ("Ingrid Salo", "Ingrid Salo", chat(read("Master: **Ingrid** Salo")), "PASS"),
        ("Tromsø by", "Tromsø by", chat(read("<b>Troms&oslash;</b> by")), "PASS"),
        ("SK-4471 (C++)", "SK-4471 (C++)", chat(read(r"Code: SK\-4471 \(C\+\+\)")), "PASS"),
        ("-5, match: number", "-5", chat(read(r"It is \-5 today")), "PASS"),
        ("2021-03-04, match: date", "2021-03-04", chat(read(r"On 2021\-03\-04")), "PASS"),
        ("Oslo", "Oslo", chat(task="Find the harbour master.\nThe page: Oslo", tools=()), "PASS"),
        ("12, match: number", "twelve", chat(read("Seats: 12.0")), "PASS"),
        ("2021-03-04, match: date", "4 March 2021", chat(read("Since 04/03/2021")), "PASS"),
        ("Oslo, match: exact", "Oslo", chat(read("We are in Oslo.")), "PASS"),
        (r"'in (\d{4})', match: regex", "Founded in 1987", chat(read("Founded: 1987")), "PASS"),
        ("{all: [Oslo, {not: Bergen}]}", "Oslo", chat(read("Oslo or Bergen")), "PASS"),
        ("{any: [Oslo, Christiania]}", "Oslo", chat(read("Oslo")), "PASS"),
        ("Oslo", "Oslo", chat(), f'{MEMORY} "Oslo"\nIt called: no tool.'),
        ("213", "213", chat(read("4,213")), MEMORY),
        ("harbour", "harbour", chat(read("You asked: Find the\nharbour master.")), MEMORY),
        ("Oslo", "Oslo", chat(system="Example: Oslo"), MEMORY),
        ("Oslo", "Oslo", chat(("click", {"text": "Oslo"}, 'Filled with "Oslo"')), MEMORY),
        (r"'\d{4}', match: regex", "1999", chat(read("1987")), f'{MEMORY} "1999"'),
        ("{any: [Oslo, Bergen]}", "Oslo", chat(read("Bergen")), f'{MEMORY} "Oslo"'),
        ("{all: [Oslo, Bergen]}", "Oslo, Bergen", chat(read("Oslo")), f'{MEMORY} "Bergen"'),
        ("Oslo", "Oslo", [], "ERROR no call to the model went through the gateway"),
        ("{not: Oslo}", "Bergen", chat(), "ERROR there is nothing to look for"),
        (
            "Oslo",
            "Oslo",
            chat(task=[{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]),
            'ERROR "Oslo" is in no text that the model was sent, and we cannot read the images',
        ),
    ],
)
def test_an_answer_in_words(expected, answer, exchanges, result):
    found = judged(f"[{{answer: {expected}}}, {{grounded: true}}]", answer=answer, exchanges=exchanges)
    assert found.startswith(result), found


def test_a_text_that_the_model_wrote_first_counts_once_a_page_has_it():
    exchanges, log = chat(("goto", {"url": "/find?q=Oslo"}, "Found: Oslo")), log_of(sent("GET /find", page="<p>Oslo"))
    assert judged("{answer: Oslo, grounded: true}", answer="Oslo", exchanges=exchanges, log=log) == "PASS"


PAGE = sent(
    "GET /list/", page='<a href="item?id=7&amp;x=1" title="It’s new">Tide <b>tab</b>les\n in SQL</a> &#39;a &lt; b&#39;'
)
DATA = sent("GET /api", page=json.dumps({"town": 'Tromsø "by"'}), kind="application/json")
LATIN = sent("GET /old", page="Bodø".encode("latin-1"), kind="text/html; charset=ISO-8859-1")


@pytest.mark.parametrize(
    ("string", "pages", "result"),
    [
        ("Tide tables in SQL", [PAGE], "PASS"),
        ("It's new", [PAGE], "PASS"),
        ("'a < b'", [PAGE], "PASS"),
        ("http://127.0.0.1:8081/list/item?id=7&x=1", [PAGE], "PASS"),
        ("http://127.0.0.1:8081/list/", [PAGE], "PASS"),
        ('Tromsø "by"', [PAGE, DATA], "PASS"),
        ("Bodø", [LATIN], "PASS"),
        ("Moon tables", [PAGE, DATA], 'FAIL "Moon tables" stood on no page that was fetched\n2 pages fetched'),
        ("http://127.0.0.1:8081/list/item?id=8", [PAGE], "FAIL"),
        ("https://made.up/item?id=7&x=1", [PAGE], "FAIL"),
        ("available", [sent("GET /", page="unavailable")], "FAIL"),
        ("19.5", [sent("GET /", page="119.5 or 19.50")], "FAIL"),
        ("19", [sent("GET /", page="19.5 or 19km")], "PASS"),
        ("東京", [sent("GET /", page="首都は東京です")], "PASS"),
        ("A long comment that a script has cu", [sent("GET /", page="A long comment that a script has cut")], "PASS"),
        ("Oslo", [], "FAIL"),
        ("Oslo", [PAGE, sent("GET /stream", kind="text/event-stream")], "ERROR"),
        ("Bodø", [sent("GET /old", page="Bodø".encode("latin-1"))], "ERROR"),
    ],
)
@pytest.mark.parametrize("is_an_answer", [True, False], ids=["a JSON answer", "a scrape"])
def test_each_string_of_a_result(string, pages, result, is_an_answer):
    text = json.dumps(value := [{"made_up_key": string, "number": 99, "blank": " "}])
    output = Output(f"```json\n{text}\n```") if is_an_answer else Output(text, data=JsonResult(value, text))
    found = judged("grounded: true", log=log_of(*pages), output=output, is_an_answer=is_an_answer, exchanges=chat())
    assert found.startswith(result), found


def test_a_string_that_a_pages_script_made_counts_in_an_answer_if_a_tool_showed_it():
    assert judged("grounded: true", answer='["Total: 7"]', exchanges=chat(read("Total: 7"))) == "PASS"


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        ('Here:\n```json\n{"total": 7}\n```', "PASS"),
        ('{"total": 8}', "FAIL the answer breaks"),
        ("The total is 7", "FAIL the answer is not JSON, bare or in one code fence"),
    ],
)
def test_jq_reads_an_answer_as_json_and_never_as_a_string(answer, result):
    assert judged('jq: type == "string" or .total == 7', answer=answer).startswith(result)
