"""Reading the rows of a Q&A table."""

import re
from pathlib import Path
from typing import NamedTuple

from test_agent.core import limits, values
from test_agent.core.errors import Diagnostics, SetupError, nearest, unknown
from test_agent.core.files import read_text
from test_agent.core.keys import Key, Reader, Table
from test_agent.formats.qa.cells import Record, is_punctuation, split
from test_agent.formats.qa.headers import is_header, looks_like_header, names_both_columns
from test_agent.formats.task_text import read_task
from test_agent.matchers.answer import MATCHES, READERS, Expectation, is_blank

COLUMNS = {
    "task": Key("string", "What the agent is asked.", default="", required=True),
    "expected": Key("string", "Text that the answer must contain.", default="", required=True),
    "id": Key("string", "The row's name in the id of its case.", values.name, ""),
    "tags": Key("string", "Tags, separated by commas or spaces.", default=""),
    "or": values.text_list("A text that may stand in place of the expected one."),
    "and": values.text_list("A text that the answer must contain as well."),
    "not": Key("string", "Text that the answer must not contain.", default=""),
    "match": values.choice("match", MATCHES, "How the answer is compared with the expected text.", "contains"),
}
_REPEATABLE = ("or", "and")
_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon"}


class Row(NamedTuple):
    line: int
    task: str
    expectation: Expectation
    id: str
    tags: tuple[str, ...]


def read_table(path: Path, diagnostics: Diagnostics) -> list[Row]:
    delimiter, records = split(read_text(path), path)
    has_header = bool(records) and is_header(records[0].cells)
    if records and not has_header:
        _refuse_other_headers(records, path)
    columns = _columns(records.pop(0), path, diagnostics) if has_header else ["task", "expected"]
    if not records:
        raise SetupError("this table has no rows", path)
    if not has_header and (wide := next((record for record in records if len(record.cells) > 2), None)):
        diagnostics.warn("columns after the second are ignored, as there is no header row", path, wide.line)
    if not has_header and {"task", "expected"} & {cell.strip().casefold() for cell in records[0].cells}:
        diagnostics.warn("this row is read as a case; a header names both `task` and `expected`", path, records[0].line)
    rows = []
    for record in records:
        with diagnostics.gathering():
            if fault := _misshapen(record, delimiter, len(columns), has_header):
                raise SetupError(fault, path, record.line)
            if doubt := _doubtful(record, delimiter, columns):
                diagnostics.warn(doubt, path, record.line)
            rows.append(_row(_by_column(columns, record), path, record.line))
    return rows


def _by_column(columns: list[str], record: Record) -> Table:
    cells = [(name, cell) for name, cell in zip(columns, map(str.strip, record.cells), strict=False) if cell]
    lists = {own: tuple(cell for name, cell in cells if name == own and not is_blank(cell)) for own in _REPEATABLE}
    return Table(COLUMNS, {**dict(cells), **lists})


def _refuse_other_headers(records: list[Record], path: Path) -> None:
    """Another tool's columns may mean something else, so they are not taken for ours."""
    for record in records:
        is_like = looks_like_header if record is records[0] else names_both_columns
        if is_like(record.cells) and not is_header(record.cells):
            raise SetupError(
                "this row looks like a header: name its columns `task` and `expected`, and make it the first row. "
                "If it is a case, start the table with that header",
                path,
                record.line,
            )


def _columns(header: Record, path: Path, diagnostics: Diagnostics) -> list[str]:
    names = [cell.strip().casefold() for cell in header.cells]
    absent = set(COLUMNS) - {*names, *_REPEATABLE}  # `brand` is no misspelt `and`
    for name in names:
        if name in COLUMNS and name not in _REPEATABLE and names.count(name) > 1:
            raise SetupError(f"duplicate column {name!r}", path, header.line)
        if name not in COLUMNS:
            # A misspelt `not` would quietly check less. A column of notes does no harm.
            if _is_misspelt(name, absent):
                raise SetupError(unknown("column", name, COLUMNS), path, header.line)
            diagnostics.warn(f"the column {name!r} is ignored", path, header.line)
    return names


def _is_misspelt(name: str, absent: set[str]) -> bool:
    alike = any(sorted(name) == sorted(column) or re.match(rf"{column}[\W_]", name) for column in absent)
    return alike or (name not in ("note", "notes") and nearest(name, absent, cutoff=0.75) is not None)


def _doubtful(record: Record, delimiter: str, columns: list[str]) -> str | None:
    """Good CSV, which its writer may not have meant."""
    cells, expected = record.cells, columns.index("expected")
    if names_both_columns(cells):
        return "this row looks like a second header, and is read as a case"
    if delimiter == "," and len(cells) > expected + 1 and record.is_bare_cut(expected + 1):
        whole, thousands = cells[expected : expected + 2]
        if re.fullmatch(r"\d{1,3}", whole) and re.fullmatch(r"\d{3}", thousands):
            return f"the expected text is read as {whole}; quote a number that contains a comma"
    width = max(expected, columns.index("task")) + 1
    suspects = [at for at in record.quoted if at < len(cells) and not _is_two_line_task(cells, at, columns)]
    if any(_holds_rows(cells, at, delimiter, width) for at in suspects):
        return "a quoted cell here continues over lines that look like rows; they are not read as cases"
    return None


def _is_two_line_task(cells: list[str], at: int, columns: list[str]) -> bool:
    """After a digit, the closing quote may be a stray inch mark."""
    return at == columns.index("task") and cells[at].count("\n") == 1 and not cells[at][-1].isdecimal()


def _holds_rows(cells: list[str], at: int, delimiter: str, width: int) -> bool:
    """Whether each line of a quoted cell would be a row of `width` cells, if its quotes were strays."""
    if "\n" not in cells[at]:
        return False
    first, *between, last = cells[at].split("\n")
    lines = [first, *(line for line in between if line.strip() and not line.startswith("#")), last]
    # A delimiter before a space, or inside 1,250, is punctuation.
    cuts = [len(re.findall(rf"{delimiter}(?=\S)(?!(?<=\d,)\d{{3}}\b)", line)) for line in lines]
    if not any(cuts):
        return False
    cuts[0] += at
    cuts[-1] += len(cells) - at - 1
    return min(cuts) + 1 >= width and len(set(cuts)) == 1


def _misshapen(record: Record, delimiter: str, width: int, has_header: bool) -> str | None:
    cells, name = record.cells, _NAMES[delimiter]
    if is_header(cells):
        return "a header row must be the first row"
    if len(cells) == 1:
        misnamed = delimiter == "\t" and re.search("[,;]", cells[0])
        hint = " (name a table with commas or semicolons .csv)" if misnamed else ""
        return f"a row needs a task, a {name} and the expected text{hint}"
    if has_header and len(cells) > width:
        return f"this row has {len(cells)} cells and the header {width}; quote a cell that contains a {name}"
    if len(cells) > width and any(is_punctuation(delimiter, record, at) for at in (1, 2)):
        return f"this row can be split in two ways; quote the cell that contains a {name}"
    return None


def _require(read: Reader, cell: str, subject: str, path: Path, line: int) -> None:
    try:
        read(cell)
    except ValueError as error:
        raise SetupError(f"{subject} {error}", path, line) from None


def _row(cells: Table, path: Path, line: int) -> Row:
    task = read_task(cells["task"], path, line)
    expected, row_id, absent = cells["expected"], cells["id"], cells["not"]
    match = cells["match"].casefold()
    if max(len(cell.encode()) for cell in (expected, absent, *cells["or"], *cells["and"])) > limits.TASK_BYTES:
        raise SetupError(f"a cell is longer than the limit of {limits.TASK_BYTES:,} bytes", path, line)
    if is_blank(expected):
        raise SetupError("the expected text is empty", path, line)
    if row_id:
        _require(COLUMNS["id"].read, row_id, f"the id {row_id!r}", path, line)
    if match not in MATCHES:
        raise SetupError(unknown("match", match, MATCHES), path, line)
    if match in READERS:
        _require(READERS[match], expected, "expected", path, line)
        for column in _REPEATABLE:
            for cell in cells[column]:
                _require(READERS[match], cell, f"the cell under `{column}`", path, line)
    tags = tuple(re.findall(r"[^\s,;]+", cells["tags"]))
    expectation = Expectation(expected, match, "" if is_blank(absent) else absent, cells["or"], cells["and"])
    return Row(line, task, expectation, row_id, tags)
