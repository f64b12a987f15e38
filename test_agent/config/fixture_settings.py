"""The `[fixtures]` table: the folder to serve, and the routes that answer a form without an app."""

from pathlib import Path
from typing import Any

from test_agent.core import values
from test_agent.core.keys import Key, KeyPath, Table
from test_agent.core.request_pattern import RequestPattern, read_pattern
from test_agent.core.settings import FixtureRoute
from test_agent.core.values import Document


def _request(value: Any) -> RequestPattern:
    if (pattern := read_pattern(value)).origin:
        raise ValueError('must have a path, and no host, such as "POST /orders"')
    return pattern


def _location(value: Any) -> str:
    if not values.text(value).isprintable():
        raise ValueError("must be a path or a URL, on one line")
    return str(value)


ROUTE_KEYS = {
    "request": Key("string", "The method and the path, in which `*` is a wildcard.", _request, required=True),
    "file": Key("string", "The fixture to answer with.", values.text),
    "redirect": Key("string", "The address to send the browser on to.", _location),
    "status": Key("integer", "The status: by default 200, or 303 for a redirect.", values.whole(200, 599)),
}
_ROUTE = Key("object", "An answer to one request.", fields=ROUTE_KEYS, one_of=("file", "redirect"))
KEYS = {
    "dir": Key("string", "The folder to serve.", values.text, "fixtures"),
    "port": Key("integer", "The port to serve it on.", values.whole(1, 65535), 8081),
    "routes": Key("array", "Answers to requests, such as a form's. The first that fits.", default=[], items=_ROUTE),
}


def read_folder(root: Path, document: Document, table: Table) -> Path | None:
    folder: Path = root / table["dir"]
    if folder.is_dir():
        return folder
    if "dir" in table:
        document.error(f"dir names {table['dir']!r}, which is not a folder", ("fixtures", "dir"))
    return None


def read_routes(folder: Path | None, document: Document, raw: Any) -> tuple[FixtureRoute, ...]:
    keys = ("fixtures", "routes")
    if not isinstance(raw, list):
        document.error("write each route under [[fixtures.routes]], with two brackets", keys)
    elif raw and folder is None:
        document.error("routes need a fixtures folder, and there is none", keys)
    elif folder:
        return tuple(filter(None, (_route(folder, document, entry, (*keys, at)) for at, entry in enumerate(raw))))
    return ()


def _route(folder: Path, document: Document, raw: Any, keys: KeyPath) -> FixtureRoute | None:
    table = document.table(raw, keys, ROUTE_KEYS)
    if not isinstance(raw, dict) or len(table) < len(raw):
        return None
    status = table["status"] or (303 if "redirect" in table else 200)
    file = folder / table["file"].lstrip("/") if "file" in table else None
    if "request" not in table:
        document.error('a route needs a request, such as "POST /orders"', keys)
    elif ("file" in table) == ("redirect" in table):
        document.error("a route needs either a file or a redirect", keys)
    elif "redirect" in table and status not in (301, 302, 303, 307, 308):
        document.error("the status of a redirect must be 301, 302, 303, 307 or 308", (*keys, "status"))
    elif file and not (file.is_file() and file.resolve().is_relative_to(folder.resolve())):
        document.error(f"file names {table['file']!r}, which is not a file in {folder.name}/", (*keys, "file"))
    else:
        return FixtureRoute(table["request"], status, file, table["redirect"])
    return None
