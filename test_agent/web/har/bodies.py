"""The bytes that a request or a response had, from the forms in which tools store them in a HAR."""

import base64
import gzip
import io
import json
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

from test_agent.core import limits
from test_agent.web.har.attachments import Attachments
from test_agent.web.har.entry import CREATOR, Headers, content_of, header

_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_EMPTY_ON_THE_WIRE = 32  # the most bytes that compression and chunks make of an empty body
_FIREFOX_LIMIT = limits.MB  # at which its developer tools cut a body off
_TEXT_TYPE = r"(?i)text/|[^;]*(json|xml|javascript)"
_BINARY_TYPE = r"(?i)(image/(?!svg)|font/|audio/|video/|application/(pdf|zip|wasm|octet-stream|(x-)?font))"


class Unreadable(Exception):
    """The entry does not hold what the site sent. The text says why."""


class NotSaved(Unreadable):
    """The entry has no body, though the response had one."""


class Body(NamedTuple):
    content: bytes | Path
    is_recoded: bool = False  # it was stored as text, and is UTF-8 whatever the site sent


def response_body(response: Mapping[str, Any], headers: Headers, attachments: Attachments, creator: str) -> Body:
    """`creator` is the tool that wrote the file."""
    content = response.get("content") or {}
    size, compression = _count(content.get("size")), header(headers, "content-encoding").lower()
    if name := _text(content, "_file"):
        stored = attachments.get(name, size)
        return Body(_decompressed(stored, compression, headers))
    if not (text := _text(content, "text")):
        if creator != CREATOR and _had_a_body(response, content, headers):
            raise NotSaved("its body was not saved")
        return Body(b"", is_recoded=text is not None)
    encoding = _encoding(content)
    # Polly.js keeps a compressed body as a JSON list of its chunks: in base64, or in hex before version 6.
    may_be_chunks = creator == "Polly.JS" or encoding or text.startswith('["1f8b')
    if compression not in ("", "identity") and may_be_chunks and (chunks := _joined_chunks(text, encoding or "hex")):
        return Body(_decompressed(chunks, compression, headers, surely=True))
    if encoding:
        data = _bytes_of(text, encoding)
        _check_whole(len(data), size)
        return Body(_decompressed(data, compression, headers))
    return _from_text(text, size, headers)


def _from_text(text: str, size: int | None, headers: Headers) -> Body:
    is_binary = re.match(_BINARY_TYPE, header(headers, "content-type"))
    if is_binary:
        with suppress(Unreadable):
            if len(data := _bytes_of(text, "base64")) == size:  # which some tools do not declare
                return Body(data)
    if (is_binary and "\ufffd" in text) or text.startswith(("\x1f\x8b", "\x1f\ufffd")):
        raise Unreadable("its binary body was saved as text, which damaged it")
    data = text.encode(errors="replace")
    _check_whole(len(data), size, len(text), len(text.encode("utf-16-le", errors="replace")) // 2)
    return Body(data, is_recoded=True)


def _check_whole(length: int, size: int | None, *in_characters: int) -> None:
    """Any other size may be stale, as people edit bodies. The cut counts bytes or characters, and may split one."""
    if size and size > length and any(abs(each - _FIREFOX_LIMIT) <= 3 for each in (length, *in_characters)):
        raise Unreadable("its body was cut off at 1 MB")


def _had_a_body(response: Mapping[str, Any], content: Mapping[str, Any], headers: Headers) -> bool:
    """For a response that is stored without one. Each tool leaves other signs."""
    size, declared = _count(content.get("size")), _content_length(headers)
    overhead = _EMPTY_ON_THE_WIRE if header(headers, "content-encoding") else 0
    if declared == 0:
        return False
    if (size or 0) > 0 or (declared or 0) > overhead:
        return True
    was_cut_short = response.get("_error") or response.get("_failureText")  # in Chrome's words, and Playwright's
    if was_cut_short or header(headers, "content-type").startswith("text/event-stream"):
        return True
    if content.get("text") == "" and size == 0:
        return False
    if (_count(response.get("bodySize")) or 0) > _EMPTY_ON_THE_WIRE:
        return True
    if content.get("text") is not None or size == 0:
        return False
    # Playwright says so with a size of -1, and Firefox in a comment. Nor is a page or JSON empty without a sign of it.
    is_document = response["status"] == 200 and re.match(r"(?i)[^;]*(html|json)", header(headers, "content-type"))
    return size is not None or bool(content.get("comment") or is_document)


def request_body(request: Mapping[str, Any], headers: Headers, attachments: Attachments) -> bytes | Path | None:
    """None if the entry does not tell."""
    posted = request.get("postData") or {}
    if name := _text(posted, "_file"):
        return attachments.get(name, None)
    if text := _text(posted, "text"):
        encoding = _encoding(posted)
        return _bytes_of(text, encoding) if encoding else text.encode(errors="replace")
    if params := posted.get("params"):
        kind = _text(posted, "mimeType") or header(headers, "content-type")
        return _form(params, multipart=kind.lower().startswith("multipart/"))
    size = _content_length(headers)
    if size is None:
        size = _count(request.get("bodySize"))
    return b"" if size == 0 or (text == "" and (size is None or size < 0)) else None


def _form(params: Any, *, multipart: bool) -> bytes:
    """HAR lets a list of fields stand in place of the text."""
    if not isinstance(params, list) or not all(isinstance(each, dict) for each in params):
        raise ValueError("its params are not a list of fields")
    fields = [(str(each["name"]), "" if each.get("value") is None else str(each["value"])) for each in params]
    if not multipart:
        return urlencode(fields, errors="replace").encode()
    parts = []
    for (name, value), param in zip(fields, params, strict=True):
        file = f'; filename="{param["fileName"]}"' if param.get("fileName") else ""
        parts.append(f'--boundary\r\nContent-Disposition: form-data; name="{name}"{file}\r\n\r\n{value}\r\n')
    return "".join([*parts, "--boundary--\r\n"]).encode(errors="replace")


def _text(content: Any, key: str) -> str | None:
    if not isinstance(content, dict):
        raise ValueError(f"expected an object with {key!r}, not {type(content).__name__}")
    if not isinstance(value := content.get(key), str | None):
        raise ValueError(f"its {key} is not text")
    return value


def _count(value: Any) -> int | None:
    return value if type(value) is int else None


def _content_length(headers: Headers) -> int | None:
    value = header(headers, "content-length")
    return int(value) if re.fullmatch("[0-9]{1,18}", value) else None


def _encoding(content: Mapping[str, Any]) -> str:
    """Empty for plain text, for which some tools name the character set that the site used."""
    encoding = (_text(content, "encoding") or ("hex" if content.get("_isBinary") else "")).lower()
    with suppress(LookupError, ValueError):
        "".encode(encoding)  # unlike `codecs.lookup`, it takes no codec that is not a character set, such as base64
        return ""
    return "" if encoding in ("none", "identity", "text", "plain") else encoding


def _bytes_of(text: str, encoding: str) -> bytes:
    if encoding not in ("base64", "hex"):
        raise Unreadable(f"its body is in the unknown encoding {encoding!r}")
    try:
        return bytes.fromhex(text) if encoding == "hex" else base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise Unreadable(f"its body is not valid {encoding}") from None


def _joined_chunks(text: str, encoding: str) -> bytes | None:
    with suppress(ValueError, RecursionError, Unreadable):
        chunks = json.loads(text) if text.startswith('["') else None
        if chunks and all(isinstance(chunk, str) for chunk in chunks):
            return b"".join(_bytes_of(chunk, encoding) for chunk in chunks)
    return None


def _decompressed(stored: bytes | Path, compression: str, headers: Headers, *, surely: bool = False) -> bytes | Path:
    """A HAR should hold a body decompressed, beside its Content-Encoding. Some tools keep it as it was sent."""
    kind = header(headers, "content-type")
    if compression in ("", "identity") or ("gzip" in kind and not surely):
        return stored
    data, unpacked = content_of(stored), None
    if data.startswith(_GZIP) and "gzip" in compression:
        try:
            unpacked = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.FILE_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise Unreadable("its body is damaged gzip") from None
    elif compression == "deflate":
        unpacked = _inflated(data)
    if unpacked is not None:
        if len(unpacked) > limits.FILE_BYTES:
            raise Unreadable(f"its body is larger than the limit of {limits.FILE_BYTES // limits.MB} MB")
        return unpacked
    # Brotli has no mark at its start. But text has no control codes, unless it is UTF-16.
    is_no_text = re.search(rb"[\0-\x08\x0e-\x1a]", data[:200]) and not data.startswith((b"\xff\xfe", b"\xfe\xff"))
    if surely or data.startswith(_ZSTD) or (compression == "br" and re.match(_TEXT_TYPE, kind) and is_no_text):
        raise Unreadable(f"its body is still compressed with {compression}")
    return stored


def _inflated(data: bytes) -> bytes | None:
    """Servers send deflate with zlib's header, and without."""
    for bits in (zlib.MAX_WBITS, -zlib.MAX_WBITS):
        with suppress(zlib.error):
            stream = zlib.decompressobj(bits)
            unpacked = stream.decompress(data, limits.FILE_BYTES + 1)
            if (stream.eof and not stream.unused_data) or len(unpacked) > limits.FILE_BYTES:
                return unpacked
    return None
