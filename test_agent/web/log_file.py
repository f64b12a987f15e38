"""An attempt's request log as `requests.har`: without secrets, and without the bodies of responses."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from test_agent.core import exact_json
from test_agent.core.exact_json import map_strings
from test_agent.core.redaction import MASK, Secrets
from test_agent.web.har.entry import Headers, har_row, har_text, header
from test_agent.web.har.masks import is_secret, masked_fields, masked_url
from test_agent.web.matcher import FORM, MULTIPART, TEXT, sent_fields
from test_agent.web.request_log import LoggedRequest

_LONGEST_BODY = 100_000
_WITH_A_URL = ("location", "referer", "refresh", "link", "content-location")


def log_text(requests: Sequence[LoggedRequest], secrets: Secrets) -> str:
    start_of_the_clock = time.time() - time.monotonic()
    # Redacted while each text is one string. In the file, one within a JSON body is escaped twice.
    redact = cache(secrets.redact)
    return har_text([map_strings(_row(each, start_of_the_clock), redact, keys=False) for each in requests])


def masked_body(request: LoggedRequest) -> str:
    """A field whose name says that it is secret is masked, and an upload is only named."""
    if not request.sent:
        return ""
    if len(request.sent) > _LONGEST_BODY and not request.content_type.startswith("multipart/"):
        return f"({len(request.sent):,} bytes)"
    form, value = sent_fields(request.sent, request.content_type)
    masked = masked_fields(without_uploads(value) if form == MULTIPART else value)
    if form == FORM:
        return urlencode(masked, doseq=True, safe="*/:@,", errors="surrogateescape")
    if form == TEXT:
        return masked if masked.replace("\r", "").replace("\n", "").replace("\t", "").isprintable() else "(not text)"
    return exact_json.one_line(masked)


def without_uploads(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(without_uploads, value))
    if not isinstance(value, dict):
        return value
    is_upload = value.keys() == {"file", "content"} and isinstance(value["file"], str)
    return {"file": value["file"]} if is_upload else {key: without_uploads(item) for key, item in value.items()}


def _row(request: LoggedRequest, start_of_the_clock: float) -> dict[str, Any]:
    url, answered = masked_url(request.url), _masked(request.response_headers)
    content = {"size": -1, "mimeType": header(answered, "content-type")}
    row = har_row(request.method, url, _masked(request.headers), request.status or 0, answered, content)
    query = parse_qsl(urlsplit(url).query, keep_blank_values=True)
    row["request"]["queryString"] = [{"name": name, "value": value} for name, value in query]
    if request.sent:
        row["request"]["postData"] = {"mimeType": request.content_type, "text": masked_body(request)}
    began = datetime.fromtimestamp(start_of_the_clock + request.at, UTC).isoformat(timespec="milliseconds")
    wait = round(1000 * request.seconds, 1)
    return row | {"startedDateTime": began, "time": wait, "timings": {"send": 0, "wait": wait, "receive": 0}}


def _masked(headers: Headers) -> Headers:
    def shown(name: str, value: str) -> str:
        if name.lower() in _WITH_A_URL:
            return masked_url(value)
        return MASK if _is_secret_header(name) else value

    return tuple((name, shown(name, value)) for name, value in headers)


@cache
def _is_secret_header(name: str) -> bool:
    return is_secret(name) and not name.lower().startswith("access-control-")
