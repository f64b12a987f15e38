"""The mutant that answers a drill's write with success, and keeps it from the app."""

import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from difflib import SequenceMatcher
from functools import partial
from itertools import islice
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from test_agent.actions.steps.action import RunSteps
from test_agent.core import exact_json
from test_agent.mutants.mutation import Mutation, MutationSubject, Survivor, WrittenAssertion
from test_agent.mutants.pages import on_a_changed_web, reads_pages
from test_agent.variants.writes import writes_to_the_app
from test_agent.web.changes.faults import Place, losing
from test_agent.web.har.entry import header
from test_agent.web.har.masks import is_secret
from test_agent.web.matcher import sent_fields
from test_agent.web.request_log import LoggedRequest

_COLUMNS = "SELECT m.name, c.name FROM sqlite_schema m, pragma_table_info(m.name) c WHERE m.type = 'table'"


def lost_write(subject: MutationSubject) -> Iterator[Mutation]:
    """Its last one. An earlier one may only prepare the data, and often changes nothing."""
    if not isinstance(subject.case.action, RunSteps) or not reads_pages(subject):
        return
    if not (writes := writes_to_the_app(subject.case, subject.seen, subject.settings)):
        return
    write = writes[-1]
    change = losing(write, Place.of(write, subject.seen.traffic))
    survival = f"it passes though {write.method} {urlsplit(write.url).path} never reached the app"
    mutation = on_a_changed_web(subject, change, survival, partial(_reading_back, subject, write))
    yield mutation._replace(by_hand="Add a step that reads it back, and reset the data that earlier runs have left.")


def _reading_back(subject: MutationSubject, write: LoggedRequest, survivor: Survivor) -> Iterator[WrittenAssertion]:
    """Guesses at where the write shows: in the last output, in the database, at its own address, or on the page."""
    fields, path = _fields_of(write), urlsplit(write.url).path
    before, after = (set(re.findall(r"[^\W\d][\w ]{2,40}\w", each.answer)) for each in (subject.seen, survivor.seen))
    if lost := before - after:
        yield {"contains": min(sorted(lost), key=lambda each: each not in fields.values())}
    if database := subject.settings.app.db:
        yield from islice(_in_the_database(database, path, fields), 2)
    if write.method == "DELETE":
        yield {"status_code": f"GET {path} 404"}
    location = header(write.response_headers, "location")
    places = [path, *([urlsplit(urljoin(write.url, location)).path] if location else [])]
    places += [urlsplit(each.request.url).path for each in subject.seen.pages if each.request.method == "GET"][-1:]
    if text := next(iter(fields.values()), None):
        shows_it = f"tostring | contains({exact_json.dumps(text)})"
        yield from ({"json": {"request": f"GET {place}", "jq": shows_it}} for place in dict.fromkeys(places))
        yield {"element_exists": text}


def _fields_of(write: LoggedRequest) -> dict[str, str]:
    """The texts that it sends, the longest first."""
    sent = sent_fields(write.sent or b"", write.content_type).value
    given = ((name, value) for name, value in (sent.items() if isinstance(sent, dict) else ()) if not is_secret(name))
    texts = [(name, value) for name, value in given if isinstance(value, str) and 0 < len(value) <= 80]
    return dict(sorted(texts, key=lambda field: -len(field[1])))


def _in_the_database(database: Path, path: str, fields: Mapping[str, str]) -> Iterator[WrittenAssertion]:
    """A column that is called like a field, and first in the table that is called most like the address."""
    found = []
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
        found = [(table, column) for table, column in connection.execute(_COLUMNS) if column in fields]
    for table, column in sorted(found, key=lambda each: -SequenceMatcher(None, each[0], path).ratio()):
        if table.isidentifier() and column.isidentifier():
            text = fields[column].replace("'", "''")
            yield {"db": f"SELECT 1 FROM {table} WHERE {column} = '{text}'"}
