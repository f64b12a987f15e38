"""An attempt's request log as `requests.har`: without secrets, and without the bodies of responses."""

import json
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from itertools import starmap
from typing import Any
from urllib.parse import parse_qsl, urlencode

from test_agent.core import exact_json
from test_agent.core.redaction import MASK, Secrets
from test_agent.web.har.entry import har_document, har_row, header
from test_agent.web.har.masks import is_secret, masked_fields, masked_url
from test_agent.web.matcher import FORM, MULTIPART, TEXT, sent_fields
from test_agent.web.request_log import LoggedRequest

_LONGEST_BODY = 100_000
_WITH_A_URL = ("location", "referer", "refresh", "link", "content-location")


def log_file(requests: Sequence[LoggedRequest], secrets: Secrets) -> bytes:
    """Each text is redacted by itself: in the file, a secret within a JSON body is escaped twice."""
    start_of_the_clock, header_of = time.time() - time.monotonic(), cache(partial(_masked_header, secrets))
    rows = [_row(each, start_of_the_clock, secrets, header_of) for each in requests]
    # Indenting would take longer than the requests did.
    return json.dumps(har_document(rows), ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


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
    return exact_json.inline(masked)


def without_uploads(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(without_uploads, value))
    if not isinstance(value, dict):
        return value
    is_upload = value.keys() == {"file", "content"} and isinstance(value["file"], str)
    return {"file": value["file"]} if is_upload else {key: without_uploads(item) for key, item in value.items()}


def _row(
    request: LoggedRequest,
    start_of_the_clock: float,
    secrets: Secrets,
    header_of: Callable[[str, str], tuple[str, str]],
) -> dict[str, Any]:
    url = secrets.redact(masked_url(request.url))
    sent, answered = (tuple(starmap(header_of, each)) for each in (request.headers, request.response_headers))
    content = {"size": -1, "mimeType": header(answered, "content-type")}
    row = har_row(request.method, url, sent, request.status or 0, answered, content)
    if "?" in url:
        query = parse_qsl(url.partition("?")[2], keep_blank_values=True)
        row["request"]["queryString"] = [{"name": name, "value": value} for name, value in query]
    if request.sent:
        body = secrets.redact(masked_body(request))
        row["request"]["postData"] = {"mimeType": header(sent, "content-type"), "text": body}
    began = datetime.fromtimestamp(start_of_the_clock + request.at, UTC).isoformat(timespec="milliseconds")
    wait = round(1000 * request.seconds, 1)
    return row | {"startedDateTime": began, "time": wait, "timings": {"send": 0, "wait": wait, "receive": 0}}


def _masked_header(secrets: Secrets, name: str, value: str) -> tuple[str, str]:
    if is_secret(name) and not name.lower().startswith("access-control-"):
        return name, MASK
    return secrets.redact(name), secrets.redact(masked_url(value) if name.lower() in _WITH_A_URL else value)
