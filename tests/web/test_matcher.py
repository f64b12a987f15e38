"""Which frozen entry answers a request, and what a miss says."""

import asyncio
import json

import pytest
from aiohttp.test_utils import make_mocked_request
from harness.hars import entry, har, headers

from test_agent.config.discovery import load_settings
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.sanitizer import Sanitizer
from test_agent.web.frozen import FrozenWeb
from test_agent.web.request_log import RequestLog, lines_of
from test_agent.web.site import read_sites

URL = "https://shop.invalid/a"


class Visit:
    """To a suite with a HAR file for each list of entries."""

    def __init__(self, root, *files, frozen="", env=()):
        (root / "fixtures").mkdir()
        (root / "test-agent.toml").write_text(f"[frozen]\n{frozen}")
        for number, entries in enumerate(files):
            (root / f"fixtures/{number}.har").write_text(har(*entries))
        self.diagnostics, self._visitor = Diagnostics(), RequestLog()
        settings = load_settings(root, dict(env), self.diagnostics)
        site = read_sites(settings, self.diagnostics)
        self.diagnostics.raise_errors()
        self._frozen = FrozenWeb(site, settings.frozen, self._visitor, Sanitizer(settings, {}))

    def send(self, method, url, body=b"", sent=None):
        return asyncio.run(self._frozen.handle(make_mocked_request(method, "/", sent), url, body))

    def ask(self, url=URL, body=None):
        """The answer's text, or None for a miss."""
        response = self.send("GET", url) if body is None else self.send("POST", url, body.encode("latin-1"))
        return None if response.status == 404 else response.body.decode()

    @property
    def misses(self):
        return [line.strip() for line in lines_of(self._visitor.misses)]


def post(answer, body=None, url=URL, **request):
    return entry(url, answer, method="POST", request=request if body is None else {"postData": {"text": body}})


def multipart(value, upload="x", boundary="b"):
    start = f"--{boundary}\r\nContent-Disposition: form-data; name="
    return f'{start}"q"\r\n\r\n{value}\r\n{start}"f"; filename="a.txt"\r\n\r\n{upload}\r\n--{boundary}--\r\n'


FIELDS = [{"name": "q", "value": "a b"}]
UPLOAD = {"mimeType": "multipart/form-data; boundary=x", "params": [*FIELDS, {"name": "f", "fileName": "a.txt"}]}


@pytest.mark.parametrize(
    ("request_", "same", "other"),
    [
        ({"postData": {"text": ""}}, "", "q=a"),
        ({"bodySize": 0}, "", "q=a"),
        (headers({"content-length": "0"}), "", "q=a"),
        ({"postData": {"params": FIELDS}}, "q=a%20b", "q=c"),
        ({"postData": {"text": "", "params": FIELDS}}, "q=a+b", ""),
        ({"postData": UPLOAD}, multipart("a b"), multipart("c")),
        ({"postData": {"text": multipart("a", boundary="zz")}}, multipart("a"), multipart("a", upload="y")),
        ({"postData": {"text": multipart("boundary", boundary="boundary")}}, multipart("b"), multipart("c")),
        ({"postData": {"text": "/wA=", "encoding": "base64"}}, "\xff\0", "\xfe\0"),
        ({"postData": {"text": "a\ufffd"}}, "a\xff", "b\xff"),
        ({"postData": {"text": '{"a": 1, "b": [1, 2]}'}}, '{"b":[1,2],"a":1}', '{"a": 1, "b": [2, 1]}'),
        ({"postData": {"text": '{"a": 1}'}}, '{"a": 1}', '{"a": true}'),
        ({"postData": {"text": '{"a": [1.0, 1e2, -0.0]}'}}, '{"a": [1, 100, 0]}', '{"a": [1, 10, 0]}'),
        ({"postData": {"text": f"[{10**40}.0]"}}, f"[{10**40}]", f"[{10**40 + 1}]"),
        ({"postData": {"text": "a=1&a=2"}}, "a=1&a=2", "a=2&a=1"),
    ],
)
def test_a_post_matches_its_own_body_only(tmp_path, request_, same, other):
    visit = Visit(tmp_path, [post("yes", **request_)])
    assert [visit.ask(body=same), visit.ask(body=other)] == ["yes", None]


@pytest.mark.parametrize("silent", [{}, {"bodySize": -1}, {"bodySize": 0, **headers({"Content-Length": "9"})}])
def test_an_exact_body_beats_an_entry_that_says_nothing_of_its_own(tmp_path, silent):
    visit = Visit(tmp_path, [post("any", **silent), post("rope", "q=rope")], [post("empty", "")])
    assert [visit.ask(body=body) for body in ("q=rope", "", "q=sail")] == ["rope", "empty", "any"]


def test_an_entry_that_is_left_out_gives_way_or_says_why(tmp_path):
    unsaved = [entry(f"{URL}{end}", size=90) for end in ("", "b", "c")]
    visit = Visit(tmp_path, [*unsaved, entry(URL, "again")], [entry(f"{URL}b", "later")])
    assert [visit.ask(f"{URL}{end}") for end in ("", "b", "c")] == ["again", "later", None]
    assert visit.misses == [f"404: {URL}c (this request is left out of the frozen site, as its body was not saved)"]
    assert len(visit.diagnostics.warnings) == 1


def test_entries_that_differ_in_an_ignored_key_answer_in_order(tmp_path):
    entries = [entry(f"{URL}?p=1&_={stamp}", word) for stamp, word in ((9, "first"), (10, "second"))]
    visit = Visit(tmp_path, entries, frozen='ignore_query = ["_", "utm_*"]')
    queries = ["p=1&_=10", "p=1&_=5", "utm_x=a&p=1", "_=7&p=1", "p=2&_=9"]
    assert [visit.ask(f"{URL}?{query}") for query in queries] == ["second", "first", "second", "second", None]


@pytest.mark.parametrize(
    ("ignored", "frozen", "same", "other"),
    [
        ("id", '{"m": {"id": 1}, "q": 1}', '{"m": {"id": 2}, "q": 1, "id": 3}', '{"m": {"id": 1}, "q": 2}'),
        (".id", '{"id": 1, "m": {"id": 1}}', '{"id": 2, "m": {"id": 1}}', '{"id": 1, "m": {"id": 2}}'),
        ("m.id", '{"m": {"id": 1}}', '{"m": {"id": 2}}', '{"m": {"id": 1}, "id": 2}'),
        (".[].id", '[{"id": 1}]', '[{"id": 2}]', '[{"id": 1}, {"id": 2}]'),
        ("id", "id=1&q=a", "q=a&id=2", "id=1&q=b"),
        (".q", multipart("1"), multipart("2"), multipart("1", upload="y")),
    ],
)
def test_an_ignored_field_of_a_body_may_vary(tmp_path, ignored, frozen, same, other):
    visit = Visit(tmp_path, [post("yes", frozen)], frozen=f'ignore_body = ["{ignored}"]')
    assert [visit.ask(body=same), visit.ask(body=other)] == ["yes", None]


@pytest.mark.parametrize(
    ("query", "body", "difference", "setting"),
    [
        ("?p=2&_=8", None, 'query._   "7" → "8"', 'ignore_query = ["_"]'),
        ("", '{"op": "b", "m": [{"id": 8}]}', "body.m[0].id   7 → 8", 'ignore_body = [".m[].id"]'),
        ("", "op=c&id=8", 'body.id   "7" → "8"', 'ignore_body = ["id"]'),
    ],
)
def test_a_miss_shows_the_nearest_request_and_a_setting_that_works(tmp_path, query, body, difference, setting):
    entries = [entry(f"{URL}?p={page}&_=7", "yes") for page in (1, 2, 3)]
    entries += [post("yes", json.dumps({"op": op, "m": [{"id": 7}]})) for op in "ab"] + [post("yes", "op=c&id=7")]
    visit = Visit(tmp_path, entries)
    assert visit.ask(URL + query, body) is None
    nearest = f"POST {URL}" if body else f"GET {URL}?p=2&_=7"
    advice = f"if that differs on every visit, set {setting} under [frozen]"
    assert visit.misses[1:] == [f"nearest frozen: {nearest}", difference, advice]
    (other := tmp_path / "other").mkdir()
    assert Visit(other, entries, frozen=setting).ask(URL + query, body) == "yes"


@pytest.mark.parametrize(
    ("url", "body", "shown"),
    [
        (f"{URL}/", None, ['path   "/a" → "/a/"']),
        (URL, "", ['method   "GET" → "POST"']),
        ("https://www.shop.invalid/a", None, ['host   "shop.invalid" → "www.shop.invalid"']),
        ("https://shop.invalid/soap", "<id>2</id>", ['body   "<id>1</id>" → "<id>2</id>"']),
        ("https://ads.example/a", None, []),
    ],
)
def test_a_miss_that_no_setting_mends_suggests_none(tmp_path, url, body, shown):
    visit = Visit(tmp_path, [post("", "<id>1</id>", "https://shop.invalid/soap"), entry(URL)])
    assert visit.ask(url, body) is None
    assert visit.misses[2:] == shown


def test_a_miss_shows_no_part_of_a_secret(tmp_path):
    secret = "s3cret" * 40
    visit = Visit(tmp_path, [post("", "p=old")], env={"LP_PASSWORD": secret})
    visit.ask(body=f"p={secret}")
    assert visit.misses[2] == 'body.p   "old" → "{{env:LP_PASSWORD}}"'


def test_an_exact_hit_takes_its_turn_among_the_entries_that_differ_in_an_ignored_field(tmp_path):
    visit = Visit(tmp_path, [post("A", '{"id": 1}'), post("B", '{"id": 2}')], frozen='ignore_body = ["id"]')
    assert [visit.ask(body=f'{{"id": {n}}}') for n in (1, 9, 9, 1)] == ["A", "B", "B", "A"]


@pytest.mark.parametrize(
    ("query", "body", "shown", "suggests"),
    [
        ("", '{"user": "ada", "password": "VALUE"}', 'body.password   "***1" → "***2"', False),
        ("", "user%5Bpwd%5D=VALUE", '"***1" → "***2"', False),
        ("", "csrfToken=VALUE", 'body.csrfToken   "***1" → "***2"', True),
        ("", "<login><password>VALUE</password></login>", 'body   "***1" → "***2"', False),
        ("?access_token=VALUE&x=1", "", f"POST {URL}?access_token=***&x=1", True),
        ("?next=%2Fb%3Fsig%3DVALUE", "", f"POST {URL}?next=***", True),
    ],
)
def test_a_miss_masks_a_browsers_credentials_and_never_suggests_to_ignore_a_password(
    tmp_path, query, body, shown, suggests
):
    visit = Visit(tmp_path, [post("", body.replace("VALUE", "real"), URL + query.replace("VALUE", "real"))])
    assert visit.ask(URL + query, body) is None
    text = "\n".join(visit.misses)
    assert (shown in text, "real" in text, "under [frozen]" in text) == (True, False, suggests)


def test_a_preflight_is_allowed_unless_the_file_has_its_own(tmp_path):
    visit = Visit(tmp_path, [post("", "{}"), entry(f"{URL}b", status=403, method="OPTIONS")])
    asked = {"Origin": "https://app.invalid", "Access-Control-Request-Method": "PUT"}
    response = visit.send("OPTIONS", URL, sent=asked | {"Access-Control-Request-Headers": "authorization"})
    allowed = [
        response.headers[f"Access-Control-Allow-{name}"] for name in ("Origin", "Methods", "Headers", "Credentials")
    ]
    assert (response.status, allowed, visit.misses) == (204, [asked["Origin"], "PUT", "authorization", "true"], [])
    assert visit.send("OPTIONS", f"{URL}b", sent=asked).status == 403
    assert visit.send("OPTIONS", URL).status == 404


def test_a_har_in_another_sort_of_archive_is_named(tmp_path):
    (tmp_path / "fixtures").mkdir()
    (tmp_path / "fixtures/a.har.gz").touch()
    assert read_sites(load_settings(tmp_path, {}, diagnostics := Diagnostics()), diagnostics) is None
    assert diagnostics.warnings[0].shown(tmp_path).startswith("fixtures/a.har.gz:1: is not served")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('ignore_query = "_"', "ignore_query must be a list"),
        ('ignore_query = ["a*b"]', "which is not a name"),
        ('ignore_body = ["."]', "which is the whole body"),
        ('ignore_body = [".a b"]', "which is not a path"),
        ('keep_headers = ["X-Total:"]', "which is not a header name"),
        ('keep_headers = ["Content-Length"]', "cannot be kept"),
    ],
)
def test_a_bad_setting_is_refused_with_its_line(tmp_path, line, message):
    with pytest.raises(SetupError, match=f"test-agent.toml:2: .*{message}"):
        Visit(tmp_path, frozen=line)
