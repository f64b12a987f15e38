"""One request and its response, as a frozen site holds them."""

from pathlib import Path
from typing import NamedTuple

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
