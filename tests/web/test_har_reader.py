"""What the HAR reader makes of each tool's way to store a body or a header, and of broken files."""

import base64
import gzip
import hashlib
import io
import json
import zipfile
import zlib
from contextlib import suppress

import pytest
from harness.hars import entry, har, headers
from hypothesis import given
from hypothesis import strategies as st

from test_agent.core import limits
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.settings import FrozenSettings
from test_agent.web.har.entry import content_of
from test_agent.web.har.reader import read_har
from test_agent.web.matcher import identity

URL = "https://shop.invalid/a"
PAGE = "<h1>Tromsø</h1>".encode()
GZIPPED = gzip.compress(PAGE, mtime=0)
PNG = b"\x89PNG\r\n\x1a\n"


def b64(data):
    return base64.b64encode(data).decode()


def read(folder, content, name="a.har"):
    """The entries, and the warnings."""
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    entries = read_har(folder / name, folder, diagnostics := Diagnostics()).entries
    return entries, [warning.shown(folder) for warning in diagnostics.warnings]


def stored(content, sent=None, status=200, method="GET", **response):
    """An entry with just this content. `sent` are the response's headers."""
    return entry(URL, status=status, method=method, response={"content": content, **headers(sent or {}), **response})


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return data.getvalue()


GZIP, BROTLI = {"Content-Encoding": "gzip"}, {"Content-Encoding": "br"}
CHUNKS = [GZIPPED[:9], GZIPPED[9:]]


@pytest.mark.parametrize(
    ("raw", "body"),
    [
        (stored({"text": PAGE.decode(), "size": 9999}, GZIP), PAGE),
        (stored({"text": PAGE.decode(), "encoding": "UTF-8"}), PAGE),
        (stored({"text": PAGE.decode(), "encoding": "Shift_JIS"}), PAGE),
        (stored({"text": PAGE.decode(), "encoding": "utf-16"}), PAGE),
        (stored({"text": b64(PAGE), "encoding": "BASE64", "mimeType": "text/html"}, BROTLI), PAGE),
        (stored({"text": b64(PAGE), "encoding": "base64"}, {"Content-Encoding": "deflate"}), PAGE),
        (stored({"text": b64(GZIPPED), "encoding": "base64"}, GZIP), PAGE),
        (stored({"text": b64(zlib.compress(PAGE)), "encoding": "base64"}, {"content-encoding": "deflate"}), PAGE),
        (stored({"text": b64(GZIPPED), "encoding": "base64", "mimeType": "application/gzip"}, GZIP), GZIPPED),
        (stored({"text": json.dumps([each.hex() for each in CHUNKS])}, GZIP), PAGE),
        (stored({"text": json.dumps([b64(each) for each in CHUNKS]), "encoding": "base64"}, GZIP), PAGE),
        (stored({"text": '["abcd"]'}, GZIP), b'["abcd"]'),
        (stored({"text": PNG.hex(), "_isBinary": True}), PNG),
        (stored({"text": b64(PNG), "size": len(PNG), "mimeType": "image/png"}), PNG),
        (stored({}), b""),
        (stored({"size": 0}, bodySize=5), b""),
        (stored({"size": -1, "text": ""}), b""),
        (stored({"size": -1}, {"Content-Length": "0"}), b""),
        (stored({"size": 0}, GZIP | {"Content-Length": "20"}), b""),
        (stored({"size": -1}, status=204), b""),
        (stored({"size": 90}, status=302, redirectURL="/b"), b""),
        (stored({"size": 0}, {"Content-Length": "90"}, method="HEAD"), b""),
        (stored({"text": "No bots"}, status=999), b"No bots"),
    ],
)
def test_a_body_is_what_the_site_sent(tmp_path, raw, body):
    (found,), warnings = read(tmp_path, har(raw))
    assert (found.body, found.left_out, warnings) == (body, "", [])


@pytest.mark.parametrize(
    ("raw", "why"),
    [
        (stored({"size": 5120}), "its body was not saved"),
        (stored({"size": 5120, "text": ""}), "its body was not saved"),
        (stored({"mimeType": "text/html"}), "its body was not saved"),
        (stored({"size": -1}), "its body was not saved"),
        (stored({"size": 0}, {"Content-Length": "5"}), "its body was not saved"),
        (stored({"size": 0}, bodySize=900), "its body was not saved"),
        (stored({"size": 0}, _error="net::ERR_ABORTED"), "its body was not saved"),
        (stored({"comment": "No bodies here."}), "its body was not saved"),
        (stored({"size": 0, "text": "", "mimeType": "text/event-stream"}), "its body was not saved"),
        (stored({"size": 90}, status=304), "it is a 304 whose body was not saved"),
        (stored({"size": 2 * limits.MB, "text": "a" * limits.MB}), "its body was cut off at 1 MB"),
        (stored({"size": 2 * limits.MB, "text": "é" * 100 + "a" * (limits.MB - 100)}), "its body was cut off at 1 MB"),
        (stored({"size": 2 * limits.MB, "text": "😀" * 50 + "a" * (limits.MB - 100)}), "its body was cut off at 1 MB"),
        (stored({"text": "?", "encoding": "base64"}), "its body is not valid base64"),
        (stored({"text": "abc", "encoding": "rot13"}), "its body is in the unknown encoding 'rot13'"),
        (stored({"text": b64(GZIPPED[:-9]), "encoding": "base64"}, GZIP), "its body is damaged gzip"),
        (stored({"text": '["GwMA"]', "encoding": "base64"}, BROTLI), "its body is still compressed with br"),
        (
            stored({"text": "GwMA", "encoding": "base64", "mimeType": "text/html"}, BROTLI),
            "its body is still compressed with br",
        ),
        (
            stored({"text": PNG.decode(errors="replace"), "mimeType": "image/png"}),
            "its binary body was saved as text, which damaged it",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_that_cannot_be_had_is_left_out_and_named(tmp_path, raw, why):
    entries, warnings = read(tmp_path, har(raw, raw))
    assert [each.left_out for each in entries] == [why, why]
    assert warnings == [f"a.har:4: GET {URL} is left out, as {why} (and 1 more like it)"]


def test_a_proxys_tunnel_is_no_page(tmp_path):
    assert read(tmp_path, har(stored({"size": 700}, method="CONNECT"))) == ([], [])


def test_a_304_for_a_page_that_the_file_has_needs_no_warning(tmp_path):
    assert read(tmp_path, har(entry(URL, "a"), stored({}, status=304)))[1] == []


@pytest.mark.parametrize(
    ("name", "value"),
    [("a b", "1"), ("a=1; Expires", "1"), ("", "1"), ("å", "1"), ("a", "\x01"), ("a", "\ud800"), ("a", None), (7, "1")],
)
def test_an_odd_header_is_dropped_with_a_warning(tmp_path, name, value):
    (found,), warnings = read(tmp_path, har(stored({}, {name: value, "Vary": ["b", "c"], "Age": 3, "Link": "d\ne"})))
    assert found.headers == (("Vary", "b"), ("Vary", "c"), ("Age", "3"), ("Link", "d"), ("Link", "e"))
    assert warnings == [f"a.har:4: GET {URL} is served without its header {str(name)!r}, which is not valid"]


@pytest.mark.parametrize("folder", ["", "shop/"])
def test_an_archive_holds_the_bodies_of_requests_and_responses(tmp_path, folder):
    text = har(entry(URL, _file="a.html", method="POST", request={"postData": {"text": "", "_file": "b.dat"}}))
    files = {f"{folder}s.har": text, f"{folder}a.html": PAGE, f"{folder}b.dat": "q", "__MACOSX/._s.har": "\0"}
    (found,), _ = read(tmp_path, zipped(files), "a.har.zip")
    assert (found.sent, found.body) == (b"q", PAGE)


WITH_A_FILE = har(entry(URL, _file="a.html"))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", ":1: is not a readable zip archive"),
        (zipped({"a.html": ""}), ":1: must contain one HAR file, not 0"),
        (zipped({"a.har": har(), "b.har": har()}), ":1: must contain one HAR file, not 2"),
        (zipped({"har.har": WITH_A_FILE}), ":4: entry 0 is not valid: its _file 'a.html' is not in the archive"),
        (zipped({"har.har": har()}, zipfile.ZIP_BZIP2), "a method other than deflate"),
        (zipped({"har.har": har()}, zipfile.ZIP_STORED).replace(b"log", b"lag"), "cannot be unpacked"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_archive_is_refused(tmp_path, data, message):
    with pytest.raises(SetupError, match=message):
        read(tmp_path, data, "a.har.zip")


def test_what_is_unpacked_has_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    monkeypatch.setattr(limits, "FROZEN_BYTES", 1500)
    with pytest.raises(SetupError, match=r"'a\.html' is larger than the limit"):
        read(tmp_path, zipped({"har.har": WITH_A_FILE, "a.html": "a" * 1001}), "a.har.zip")
    files = {"har.har": har(*(entry(URL, _file=name) for name in "aab")), "a": "a" * 1000, "b": "b" * 1000}
    with pytest.raises(SetupError, match=":30: its bodies unpack to more than the limit"):
        read(tmp_path, zipped(files), "a.har.zip")
    _, (warning,) = read(tmp_path, har(stored({"text": b64(gzip.compress(b"a" * 1001)), "encoding": "base64"}, GZIP)))
    assert "its body is larger than the limit" in warning


@pytest.mark.parametrize(("saved", "converted"), [(b"a\r\nb\r\n", b"a\nb\n"), (b"a\nb\n", b"a\r\nb\r\n")])
def test_a_body_of_playwrights_gets_its_line_ends_back(tmp_path, saved, converted):
    name = f"{hashlib.sha1(saved).hexdigest()}.html"
    (tmp_path / name).write_bytes(converted)
    (found,), _ = read(tmp_path, har(entry(URL, _file=name, size=-1)))
    assert content_of(found.body) == saved


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    (made := tmp_path_factory.mktemp("hars")).joinpath("a.html").write_bytes(PAGE)
    return made


def read_or_refuse(folder, content, name="a.har"):
    try:
        entries, _ = read(folder, content, name)
    except SetupError as error:
        (problem,) = error.problems
        assert problem.path == folder / name and problem.line >= 1
        assert not [word for word in ("has no attribute", "subscriptable", "iterable") if word in problem.what]
        return
    for each in entries:
        assert identity(each, FrozenSettings(("a",), ("a", ("b", None))))[0].host
        assert isinstance(content_of(each.body), bytes)
        assert all(f"{name}{value}".encode().splitlines()[1:] == [] for name, value in each.headers)


FORM = {"mimeType": "multipart/form-data", "params": [{"name": "a", "value": "b", "fileName": "c"}]}
SAMPLE = har(
    entry(URL, "a", method="POST", request={"postData": FORM, "bodySize": 9, **headers({"Content-Length": "9"})}),
    entry(URL, _file="a.html", size=1, method="PUT", request={"postData": {"text": '{"b": [1]}', "encoding": ""}}),
    stored({"text": json.dumps([b64(GZIPPED)]), "encoding": "base64", "size": 5}, GZIP, redirectURL="/", bodySize=1),
)
AWKWARD = ["", "\0", "\ud800", "..", "/", "a" * 300, "base64", "hex", "deflate", "http://[", "http://a:0", "--a\r\n"]
leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from([*AWKWARD, -1, 304])
keys = st.sampled_from(["name", "value", "text", "_file", "params", "encoding", "size"])
json_values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=4)


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@given(st.binary(), st.sampled_from(["a.har", "a.har.zip"]))
def test_any_bytes_are_read_or_refused(folder, data, name):
    read_or_refuse(folder, data, name)


@given(st.lists(st.tuples(st.integers(0, 80), st.just(...) | json_values), min_size=1, max_size=3), st.booleans())
def test_any_structure_is_read_or_refused(folder, changes, in_archive):
    found = list(places(data := json.loads(SAMPLE)))[2:]
    for at, value in changes:
        holder, key = found[at % len(found)]
        with suppress(LookupError):
            if value is ...:
                del holder[key]
            else:
                holder[key] = value
    if in_archive:
        read_or_refuse(folder, zipped({"har.har": json.dumps(data), "a.html": PAGE}), "a.har.zip")
    else:
        read_or_refuse(folder, json.dumps(data))


@given(st.lists(st.tuples(st.integers(-150, 600), st.integers(0, 255)), min_size=1, max_size=4))
def test_any_damaged_archive_is_read_or_refused(folder, changes):
    data = bytearray(zipped({"har.har": SAMPLE, "a.html": PAGE}))
    for at, byte in changes:
        data[at % len(data)] = byte
    read_or_refuse(folder, bytes(data), "a.har.zip")
