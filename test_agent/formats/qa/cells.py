"""Splitting a table into cells. Unlike `csv`, a quote is ordinary text unless it wraps the whole cell."""

import re
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from test_agent.core import limits
from test_agent.core.errors import SetupError
from test_agent.formats.qa.headers import is_header, looks_like_header, names_both_columns

_SEP_LINE = r"(?i)sep=([,;\t])[,;\t]*\n"


class Record(NamedTuple):
    line: int
    cells: list[str]  # as written, without trailing empty ones
    quoted: frozenset[int]  # the places of those that quotes wrap

    def is_bare_cut(self, at: int) -> bool:
        """Whether no quote shows that the delimiter before this cell was meant as one."""
        return not self.quoted & {at - 1, at}


def split(text: str, path: Path) -> tuple[str, list[Record]]:
    """The delimiter and the rows, without blank lines and comments."""
    if declared := re.match(_SEP_LINE, text):
        delimiter, text = declared[1], text[declared.end() - 1 :]
    else:
        delimiter = _sniff(text, path) if path.suffix.lower() == ".csv" else "\t"
    return delimiter, list(_records(text, delimiter, path))


def _records(text: str, delimiter: str, path: Path) -> Iterator[Record]:
    pad = "" if delimiter == "\t" else " *"
    cell = re.compile(rf'{pad}"([^"]*(?:""[^"]*)*)" *(?={delimiter}|\n|\Z)|[^{delimiter}\n]*')
    at, line, rows = 0, 1, 0
    while at < len(text):
        start, cells, quoted = at, list[str](), set()
        if text[at] == "#" and (rows or not _heads_row_numbers(text, at, delimiter)):
            at = text.find("\n", at) + 1 or len(text)
        else:
            while at <= len(text) and (at == start or text[at - 1] != "\n") and (found := cell.match(text, at)):
                inside = found[1]
                if inside and delimiter == "\t" and "\n" in inside and re.search(r"\S *\t", inside):
                    what = 'a quote opens here and closes in a later row; to keep it as text, write """like this"'
                    raise SetupError(what, path, line)
                if inside is not None:
                    quoted.add(len(cells))
                cells.append(found[0] if inside is None else inside.replace('""', '"'))
                at = found.end() + 1
                if len(cells) > limits.TABLE_COLUMNS:
                    raise SetupError(f"this row has more than the limit of {limits.TABLE_COLUMNS:,} cells", path, line)
        while cells and not cells[-1].strip():
            cells.pop()
        # A spreadsheet quotes a comment that holds its delimiter.
        if cells and not (len(cells) == 1 and cells[0].lstrip().startswith("#")):
            if (rows := rows + 1) > limits.TABLE_ROWS:
                raise SetupError(f"has more than the limit of {limits.TABLE_ROWS:,} rows", path, line)
            yield Record(line, cells, frozenset(quoted))
        line += text.count("\n", start, at)


def _heads_row_numbers(text: str, at: int, delimiter: str) -> bool:
    """Whether a line such as `#,Question,Answer` is a header above numbered rows, and no comment."""
    found = re.compile(rf'(#{delimiter}.{{1,2000}})\n+"?\d+\.?"?{delimiter}').match(text, at)
    return found is not None and looks_like_header(found[1].replace('"', "").split(delimiter))


def _sniff(text: str, path: Path) -> str:
    readings, refusals = {}, []
    for delimiter in ",;\t":
        try:
            readings[delimiter] = list(_records(text, delimiter, path))
        except SetupError as error:
            refusals.append(error)
    if not readings:
        raise refusals[0]
    for delimiter, records in readings.items():
        if records and (is_header(records[0].cells) or names_both_columns(records[0].cells)):
            return delimiter
    # Rows that hold nothing but another reading's delimiter are that reading's empty rows.
    rows = {d: [r for r in records if "".join(r.cells).strip(",;\t ")] for d, records in readings.items()}
    fitting = [d for d, records in rows.items() if records and all(len(r.cells) > 1 for r in records)]
    # How many rows each delimiter cuts where no writer would have put it as punctuation.
    clean = {d: sum(not _cut_in_prose(d, r) for r in records) for d, records in rows.items()}
    likely = [d for d in fitting if clean[d]]
    if len(likely) == 1 or (len(fitting) == 1 and not any(clean.values())):
        return (likely or fitting)[0]
    if len(fitting) > 1:
        what = "could be split at more than one character; start it with the header row `task,expected` or"
        raise SetupError(f"{what} `task;expected`", path, rows[fitting[0]][0].line)
    # Some row is short, and the likeliest reading will say which.
    return max(rows, key=lambda d: (clean[d], sum(len(r.cells) > 1 for r in rows[d])))


def _cut_in_prose(delimiter: str, record: Record) -> bool:
    """Whether every cut looks like punctuation, or lies inside another reading's quotes."""
    quotes = accumulate(cell.count('"') for cell in record.cells[:-1])
    return all(is_punctuation(delimiter, record, at) or count % 2 for at, count in enumerate(quotes, 1))


def is_punctuation(delimiter: str, record: Record, at: int) -> bool:
    """Of the delimiter before a cell: `this, that` and `4,213`, as against the one that a spreadsheet writes."""
    left, right = record.cells[at - 1 : at + 1]
    in_number = delimiter == "," and left[-1:].isdecimal() and right[:1].isdecimal()
    return delimiter != "\t" and record.is_bare_cut(at) and (right.startswith(" ") or in_number)
