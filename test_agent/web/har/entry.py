"""One request and its response, as a frozen site holds them."""

from pathlib import Path
from typing import Any, NamedTuple

from test_agent import __version__
from test_agent.core.files import read_bytes

Headers = tuple[tuple[str, str], ...]

CREATOR = "test-agent"  # as our own files name it
METHODS_WITHOUT_BODY = ("GET", "HEAD")


class Entry(NamedTuple):
    method: str
    url: str
    sent: bytes | Path | None  # the request's body, if it is known
    status: int
    headers: Headers
    body: bytes | Path
    left_out: str = ""  # why it is not served


def content_of(body: bytes | Path) -> bytes:
    return body if isinstance(body, bytes) else read_bytes(body)


def header(headers: Headers, name: str) -> str:
    """The first value under a name that is given in lower case, or else empty text."""
    return next((value.strip() for given, value in headers if given.lower() == name), "")


BODIES_ENDING = ".files"  # of the folder beside a HAR that holds its bodies


def har_document(rows: list[dict[str, Any]]) -> dict[str, Any]:
    return {"log": {"version": "1.2", "creator": {"name": CREATOR, "version": __version__}, "entries": rows}}


def har_row(
    method: str, url: str, sent: Headers, status: int, answered: Headers, content: dict[str, Any]
) -> dict[str, Any]:
    """Other readers want every field of HAR 1.2. Times are left at zero, so that only a real change shows in a diff."""

    def listed(headers: Headers) -> list[dict[str, str]]:
        return [{"name": name, "value": value} for name, value in headers]

    common = {"httpVersion": "HTTP/1.1", "cookies": [], "headersSize": -1, "bodySize": -1}
    request = {"method": method, "url": url, "headers": listed(sent), "queryString": [], **common}
    response = {
        "status": status,
        "statusText": "",
        "headers": listed(answered),
        "content": content,
        "redirectURL": header(answered, "location"),
        **common,
    }
    times = {"startedDateTime": "1970-01-01T00:00:00Z", "time": 0, "timings": {"send": 0, "wait": 0, "receive": 0}}
    return {"request": request, "response": response, "cache": {}, **times}
