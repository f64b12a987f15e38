"""Properties of the table reader."""

import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from test_agent.core.errors import Findings
from test_agent.kinds.qa.table import read_table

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
    read = read_table(path, findings := Findings())
    assert ([(row.task, row.expectation.expected) for row in read], findings.errors) == (rows, [])
    assert read[-1].line == 1 + len(rows) + sum(cell.count("\n") for row in rows[:-1] for cell in row)


@given(st.text('a1 ,;"\t\n#', max_size=40), st.sampled_from(["a.tsv", "a.csv"]))
def test_any_text_gives_whole_rows_or_an_error_with_its_line(tmp_path_factory, text, name):
    path = tmp_path_factory.getbasetemp() / name
    path.write_text(text)
    findings, rows = Findings(), []
    with findings.gathering():
        rows = read_table(path, findings)
    assert rows or findings.errors
    assert all(row.task and row.expectation.expected for row in rows)
    assert all(1 <= each.line <= text.count("\n") + 1 for each in (*rows, *findings.errors))
