"""Reading the rows of a Q&A table."""

import re
from pathlib import Path
from typing import NamedTuple

from test_agent.checks.answer import MATCHES, Expectation, normal
from test_agent.core import limits, values
from test_agent.core.errors import Findings, SetupError, nearest, unknown
from test_agent.core.files import read_text
from test_agent.kinds.qa.cells import Record, is_header, is_punctuation, split
from test_agent.kinds.task import read_task

_COLUMNS = ("task", "expected", "id", "tags", "not", "match")
_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon"}


class Row(NamedTuple):
    line: int
    task: str
    expectation: Expectation
    id: str
    tags: tuple[str, ...]


def read_table(path: Path, findings: Findings) -> list[Row]:
    delimiter, records = split(read_text(path), path)
    has_header = bool(records) and is_header(records[0])
    columns = _columns(records.pop(0), path, findings) if has_header else ["task", "expected"]
    if not records:
        raise SetupError("this table has no rows", path)
    if not has_header and (wide := next((record for record in records if len(record.cells) > 2), None)):
        findings.warn("columns after the second are ignored, as there is no header row", path, wide.line)
    if not has_header and {"task", "expected"} & {cell.strip().casefold() for cell in records[0].cells}:
        findings.warn("this row is read as a case; a header names both `task` and `expected`", path, records[0].line)
    rows = []
    for record in records:
        with findings.gathering():
            if fault := _misshapen(record, delimiter, len(columns), has_header):
                raise SetupError(fault, path, record.line)
            if doubt := _doubtful(record.cells, delimiter, columns.index("expected")):
                findings.warn(doubt, path, record.line)
            rows.append(_row(dict(zip(columns, map(str.strip, record.cells), strict=False)), path, record.line))
    return rows


def _columns(header: Record, path: Path, findings: Findings) -> list[str]:
    names = [cell.strip().casefold() for cell in header.cells]
    absent = set(_COLUMNS) - set(names)
    for name in names:
        if name in _COLUMNS and names.count(name) > 1:
            raise SetupError(f"the column {name!r} stands twice", path, header.line)
        if name not in _COLUMNS:
            # A misspelt `not` would quietly check less. A column of notes does no harm.
            if _is_misspelt(name, absent):
                raise SetupError(unknown("column", name, _COLUMNS), path, header.line)
            findings.warn(f"the column {name!r} is ignored", path, header.line)
    return names


def _is_misspelt(name: str, absent: set[str]) -> bool:
    alike = any(sorted(name) == sorted(column) or re.match(rf"{column}[\W_]", name) for column in absent)
    return alike or (name not in ("note", "notes") and nearest(name, absent, cutoff=0.75) is not None)


def _doubtful(cells: list[str], delimiter: str, expected: int) -> str | None:
    """Good CSV, which its writer may not have meant."""
    if delimiter == "," and re.fullmatch(r"\d{1,3},\d{3}", ",".join(cells[expected : expected + 2])):
        return f"the expected text is read as {cells[expected]}; quote a number that holds a comma"
    if any(delimiter in cell.partition("\n")[2] for cell in cells):
        return "a quoted cell here runs on over lines that look like rows; they are not read as cases"
    return None


def _misshapen(record: Record, delimiter: str, width: int, has_header: bool) -> str | None:
    cells, name = record.cells, _NAMES[delimiter]
    if is_header(record):
        return "a header row must be the first row"
    if len(cells) == 1:
        hint = " (name a table with commas or semicolons .csv)" * (delimiter == "\t" and bool({*",;"} & {*cells[0]}))
        return f"a row needs a task, a {name} and the expected text{hint}"
    if has_header and len(cells) > width:
        return f"this row has {len(cells)} cells and the header {width}; quote a cell that holds a {name}"
    if len(cells) > width and any(is_punctuation(delimiter, cells[i - 1], cells[i]) for i in (1, 2)):
        return f"this row can be split in two ways; quote the cell that holds a {name}"
    return None


def _require(read: values.Reader, cell: str, subject: str, path: Path, line: int) -> None:
    try:
        read(cell)
    except ValueError as error:
        raise SetupError(f"{subject} {error}", path, line) from None


def _row(cells: dict[str, str], path: Path, line: int) -> Row:
    task = read_task(cells.get("task", ""), path, line)
    expected, row_id, absent = cells.get("expected", ""), cells.get("id", ""), cells.get("not", "")
    match = cells.get("match", "").casefold() or "contains"
    if max(len(expected.encode()), len(absent.encode())) > limits.TASK_BYTES:
        raise SetupError(f"a cell is longer than the limit of {limits.TASK_BYTES:,} bytes", path, line)
    if not normal(expected):
        raise SetupError("the expected text is empty", path, line)
    if row_id:
        _require(values.name, row_id, f"the id {row_id!r}", path, line)
    if match not in MATCHES:
        raise SetupError(unknown("match", match, MATCHES), path, line)
    if match == "regex":
        _require(values.regex, expected, "expected", path, line)
    tags = tuple(re.findall(r"[^\s,;]+", cells.get("tags", "")))
    return Row(line, task, Expectation(expected, match, absent if normal(absent) else ""), row_id, tags)
