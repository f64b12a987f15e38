"""The table reader."""

import csv
import io

import pytest
from harness import load
from hypothesis import given
from hypothesis import strategies as st

from test_agent.core.errors import Diagnostics
from test_agent.formats.qa.table import read_table

CELLS = st.text("aé1 ,;\"'\t\n#", max_size=8).map(lambda text: f"a{text}".strip())
DIALECTS = st.sampled_from([("a.tsv", "\t"), ("a.csv", ","), ("a.csv", ";")])


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4),
    DIALECTS,
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_what_a_spreadsheet_writes_reads_back(tmp_path_factory, rows, dialect, quoting, encoding):
    name, delimiter = dialect
    if delimiter == "\t":  # a tab and a line break in one cell are refused, as a quote that was never closed
        rows = [tuple(cell.replace("\t", " ") if "\n" in cell else cell for cell in row) for row in rows]
    csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows([("task", "expected"), *rows])
    (path := tmp_path_factory.getbasetemp() / name).write_bytes(text.getvalue().encode(encoding))
    read = read_table(path, diagnostics := Diagnostics())
    assert ([(row.task, row.expectation.expected) for row in read], diagnostics.errors) == (rows, [])
    assert read[-1].line == 1 + len(rows) + sum(cell.count("\n") for row in rows[:-1] for cell in row)


@given(st.text('a1 ,;"\t\n#', max_size=40), st.sampled_from(["a.tsv", "a.csv"]))
def test_any_text_gives_whole_rows_or_an_error_with_its_line(tmp_path_factory, text, name):
    path = tmp_path_factory.getbasetemp() / name
    path.write_text(text)
    diagnostics, rows = Diagnostics(), []
    with diagnostics.gathering():
        rows = read_table(path, diagnostics)
    assert rows or diagnostics.errors
    assert all(row.task and row.expectation.expected for row in rows)
    assert all(1 <= each.line <= text.count("\n") + 1 for each in (*rows, *diagnostics.errors))


PIECES = [b"task", b"expected", b"match", b"regex", b"not", b"id", b"input", b"sep=;", b"\xff\xfe", b"\xef\xbb\xbf"]
PIECES += [b"\t", b",", b";", b'"', b"\n", b"\r", b"#", b" ", b"\0", b"\x81", b"\xe2\x80\x8b", b"(", b"1", b"250"]
BYTES = st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=30).map(b"".join)


@given(
    st.sampled_from([b"", b"task,expected,match\n", b"expected\tid\ttask\n"]), BYTES, st.sampled_from(["tsv", "csv"])
)
def test_any_bytes_give_rows_or_an_error_with_its_place(tmp_path_factory, header, data, suffix):
    (path := tmp_path_factory.getbasetemp() / f"a.{suffix}").write_bytes(header + data)
    diagnostics, rows = Diagnostics(), []
    with diagnostics.gathering():
        rows = read_table(path, diagnostics)
    assert rows or diagnostics.errors
    lines = len((header + data).splitlines()) + 1
    assert all(each.path == path and 1 <= each.line <= lines for each in diagnostics.errors + diagnostics.warnings)


def read(tmp_path, text, name="a.csv"):
    """The tasks, and each error and warning after its line."""
    (path := tmp_path / name).write_text(text)
    diagnostics, rows = Diagnostics(), []
    with diagnostics.gathering():
        rows = read_table(path, diagnostics)
    return [row.task for row in rows], [
        f"{each.line}: {each.what}" for each in diagnostics.errors + diagnostics.warnings
    ]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "header",
    [
        *(
            "question,answer",
            "Questions,Answers",
            "Q,A",
            "Frage,Antwort",
            "问题,答案",
            " Question: , Expected answer(s)",
        ),
        *("task,answer", "question,expected", "expected,prompt", "question,capital", "country,answer", "text,label"),
        *("query,__expected", "the user's words,__expected1,__metadata:topic", "language,input,__description"),
        *("input,target", "id,input,choices,target", "input,ideal", "input,actual_output,expected_output,context"),
        *("input_country,output_capital", "inputs.question,outputs.answer", "web_name,id,ques,web"),
        *("user_input,retrieved_contexts,reference", "query,response,ground_truth", "userPrompt,expectedOutput"),
        *("task_id,Question,Level,Final answer", "metadata,problem,answer", "sites,task_id,intent,eval"),
        *(",question,answer", "Unnamed: 0,question,answer", '"Test case","Expected result"', "Name,Description"),
        *("User message,Expected response", "Agent task,Expected answer", "Customer question,Ideal answer", "q,a"),
        *("Test Steps,Expected Result", "Test Scenario,Expected Outcome", "Search query,Expected keyword"),
        *("Question (English),Answer (short)", "Question?,Answer", "Column1,Column2"),
        "Test ID,Steps to reproduce,Expected behaviour",
    ],
)
def test_a_header_in_other_words_is_refused(tmp_path, header, delimiter):
    text = f"# exported\n{header}\nWho runs it?,Ana Berg\n".replace(",", delimiter)
    tasks, [problem] = read(tmp_path, text, "a.tsv" if delimiter == "\t" else "a.csv")
    assert tasks == [] and problem.startswith("2: this row looks like a header: name its columns `task` and `expected`")


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t")])
def test_a_header_may_start_with_a_number_sign(tmp_path, name, delimiter):
    def table(text):
        return read(tmp_path, text.replace(",", delimiter), name)

    tasks, [problem] = table("#,Question,Answer\n1,Who?,Ana\n")
    assert tasks == [] and problem.startswith("1: this row looks like a header")
    assert table("#,task,expected\n1,Who?,Ana\n") == (["Who?"], ["1: the column '#' is ignored"])
    assert table("#,task,expected\nWho?,Ana\n") == (["Who?"], [])


def test_a_header_further_down_is_noticed(tmp_path):
    assert read(tmp_path, "Shop tests,March 2026\nquestion,answer\nWho?,Ana\n")[1][0].startswith("2: this row looks")
    tasks, [warning] = read(tmp_path, "task,expected\nquestion,answer\n")
    assert tasks == ["question"] and warning.startswith("2: this row looks like a second header")


@pytest.mark.parametrize(
    "row",
    [
        *("Year,1987", "one,one", "Capital of Norway,Oslo", "question 1,Oslo", "task1,done", "首都は,東京"),
        *("Which shop is it?,Target", "Name the first field,input", "Answer the question,Reference", "Search,Oslo"),
        *("What is the constructor called?,__init__", "https://shop.example/input,answer", "input,42", "Name,Ana Berg"),
        *("Which error?,Expected a number", "Read the error on the page,Expected string", "Next step?,Checkout"),
        *("Submit,Message", "Solve problem 3,Answer 42"),
    ],
)
def test_a_first_row_that_is_a_case_is_read(tmp_path, row):
    assert read(tmp_path, f"{row}\nWhere?,Oslo\n") == ([row.split(",")[0], "Where?"], [])


@pytest.mark.parametrize(
    "text",
    [
        'How many?,"1,250"\n',
        '"Open page 1","5"\n',
        'task,expected,tags\nHow many?,"1,250",a\n',
        'task,expected,id\nHow many?,"4",213\n',
        '"Open the list.\nThen name, in full, its first entry.",Harbour\n',
        '"Open it, please,\nand count, if you can",7 boats\n',
        '"Open https://x/?a=1,2\nsay it",x\n',
        '"Fill in name,email\nthen submit name,email",x\n',
        '"Fill in name,email\nthen submit",x\n',
        '"Fill in name,email\nthen name,email\nthen city,zip",x\n',
        '"Is it 1,250\nor 1,300?",Neither\n',
        '"Type this:\na,b,c\nd,e,f",Saved\n',
        'id,task,expected\na,"Open it.\nType a,b",Saved\n',
        'Where?,"Quay 4\nOslo, Norway"\n',
        'task;expected\n"Open it;\nthen look; and tell";Oslo\n',
        'task\texpected\n"Do this:\n\tlook"\tOslo\n',
    ],
)
def test_properly_quoted_cells_get_no_warning(tmp_path, text):
    tasks, problems = read(tmp_path, text)
    assert (len(tasks), problems) == (1, [])


@pytest.mark.parametrize(
    "text", ['"Hi,a\nSize 5",b\n', 'Who?,"Ana\n\n# sizes\nSize?,5"\n', 'Who?;"Ana\nWhere?;Oslo\nSize?;5"\n']
)
def test_stray_quotes_that_swallow_rows_get_a_warning(tmp_path, text):
    assert "1: a quoted cell here continues" in read(tmp_path, text)[1][0]


def test_quotes_settle_where_a_row_is_split(tmp_path):
    tasks, problems = read(tmp_path, '"Open page 1","4","213"\n')
    assert (tasks, problems) == (
        ["Open page 1"],
        ["1: columns after the second are ignored, as there is no header row"],
    )


ROWS = [("Open the café, then say who runs it", "Zoë Ré"), ('Say "how many"; in digits', "4,213"), ("Year", "1987")]


def spreadsheet(delimiter):
    def cell(text):
        return '"' + text.replace('"', '""') + '"' if delimiter in text or '"' in text else text

    return "".join(delimiter.join(map(cell, row)) + "\r\n" for row in ROWS)


CLEAN = "".join(f"{task}\t{expected}\n" for task, expected in ROWS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", CLEAN.rstrip().encode()),
        ("a.tsv", f"# a comment\n\n{CLEAN}\t\t\n".replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.tsv", CLEAN.replace("\n", "\r").encode("cp1252")),
        ("a.TSV", spreadsheet("\t").encode("utf-16")),
        ("a.tsv", CLEAN.encode("utf-16-be")),
        ("a.csv", spreadsheet(",").encode("utf-8-sig")),
        ("a.csv", f'"# one, two",\r\n{spreadsheet(",")},\r\n'.encode()),
        ("a.csv", spreadsheet(";").encode("cp1252")),
        ("a.csv", f"sep=;\r\ntask;expected\r\n{spreadsheet(';')}".encode()),
    ],
)
def test_a_table_as_people_save_it(folder, name, content):
    rows = read_table(folder.write(f"cases/{name}", content), Diagnostics())
    assert [(row.task, row.expectation.expected) for row in rows] == ROWS
    assert load(folder).expect_no_errors().ids == ["qa/a/zoë-ré", "qa/a/4-213", "qa/a/1987"]


@pytest.mark.parametrize(
    ("name", "content", "tasks"),
    [
        ("a.csv", "Open it, and count;4,213\nOpen it, and tell;Oslo\n", ["Open it, and count", "Open it, and tell"]),
        ("a.csv", "Count; then tell,7\n", ["Count; then tell"]),
        ("a.tsv", '"Hi" she said\tx\n5" nails\ty\n"open\tz\n', ['"Hi" she said', '5" nails', '"open']),
        ("a.tsv", '"two\nlines"\tx\n', ["two\nlines"]),
    ],
)
def test_punctuation_and_quotes_stay_text(folder, name, content, tasks):
    assert [row.task for row in read_table(folder.write(f"cases/{name}", content), Diagnostics())] == tasks
    load(folder).expect_no_errors()
