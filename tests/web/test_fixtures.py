import gzip
import http.client
import socket

import pytest


@pytest.fixture
def get(suite):
    suite.write("fixtures/index.html", "home")
    with suite.serving("serve") as url:
        assert url == f"{suite.url}/"

        def request(path, method="GET", **headers):
            connection = http.client.HTTPConnection("127.0.0.1", suite.port)
            connection.request(method, path, headers={name.replace("_", "-"): text for name, text in headers.items()})
            response = connection.getresponse()
            response.body = response.read()
            connection.close()
            return response

        yield request
    assert suite.served.expect(143).err == ""


def test_content_types(suite, get):
    types = {"a.html": "text/html", "a.mjs": "text/javascript", "a.JSON": "application/json", "a.css": "text/css"}
    types |= {"a.svg": "image/svg+xml", "a.wasm": "application/wasm", "a": "application/octet-stream"}
    for name, kind in types.items():
        suite.write(f"fixtures/{name}", "x")
        assert get(f"/{name}?v=1").headers["Content-Type"] == kind


def test_folders(suite, get):
    suite.write("fixtures/a b/index.html", "inner")
    suite.write("fixtures/bare/<é>.txt", "x")
    assert (get("/").body, get("/a%20b/").body) == (b"home", b"inner")
    moved = get("/a%20b?x=1")
    assert (moved.status, moved.headers["Location"]) == (301, "/a%20b/?x=1")
    assert get("//bare").headers["Location"] == "/bare/"
    assert '<a href="%3C%C3%A9%3E.txt">&lt;é&gt;.txt</a>' in get("/bare/").body.decode()
    assert get("/", "POST").status == 405


def test_ranges(suite, get):
    data = bytes(range(256)) * 4096
    suite.write("fixtures/a.bin", data)
    for asked, part in [("2-4", data[2:5]), ("-3", data[-3:]), ("7-", data[7:]), ("0-99999999", data)]:
        response = get("/a.bin", Range=f"bytes={asked}")
        assert (response.status, response.body) == (206, part)
    assert get("/a.bin", Range="bytes=2-4").headers["Content-Range"] == f"bytes 2-4/{len(data)}"
    assert get("/a.bin", Range=f"bytes={len(data)}-").status == 416
    assert get("/a.bin").body == get("/a.bin", Range="nonsense").body == data
    head = get("/a.bin", "HEAD")
    assert (head.body, head.headers["Content-Length"]) == (b"", str(len(data)))


def test_a_stale_archive_is_never_served_for_a_page(suite, get):
    suite.write("fixtures/index.html.gz", gzip.compress(b"stale"))
    assert get("/index.html", Accept_Encoding="gzip").body == b"home"


def test_nothing_outside_the_folder_is_served(suite, get):
    secret = suite.write("secret", "private")
    suite.write("fixtures-old/secret", "private")
    fixtures = suite.root / "fixtures"
    (fixtures / "sub").mkdir()
    for name, target in {"link": secret, "up": suite.root, "sub/index.html": secret, "fine": "index.html"}.items():
        (fixtures / name).symlink_to(target)
    paths = ["/../secret", "/%2e%2e/secret", "/..%2fsecret", "/../fixtures-old/secret", "/link", "/up/secret", "/up"]
    for path in [*paths, f"/{secret}", "/a%00", "/" + "x" * 5000, "/index.html/", "/%ff"]:
        assert get(path).status == 404, path
    assert b"private" not in get("/sub/").body
    assert get("/fine").body == b"home"


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_a_busy_port_is_never_tested_against(suite, host):
    suite.write("fixtures/a.html", "")
    suite.replay("a", "return 1", "1")
    suite.fake_agent("print(1)")
    try:
        other = socket.create_server((host, suite.port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError:
        pytest.skip(f"this machine has no {host}")
    with other:
        suite.run().expect(2, f"port {suite.port} is in use")
    assert suite.notes("started") == []


def test_a_second_run_gets_the_port_at_once(suite):
    suite.write("pages/a.html", "<h1>A</h1>")
    suite.write("test-agent.toml", f"[fixtures]\ndir = 'pages'\nport = {suite.port}")
    suite.replay("a", suite.visit("a.html") + 'return page.extract({h: "h1"})', '{"h": "A"}')
    suite.run().expect(0)
    suite.run().expect(0)


def test_without_fixtures_a_busy_port_matters_only_to_cases_that_name_it(suite):
    suite.replay("a", "return 1", "1")
    with socket.create_server(("127.0.0.1", suite.port)):
        suite.run().expect(0)
        suite.replay("a", suite.visit("a.html") + "return 1")
        suite.run().expect(2, f"port {suite.port} is in use")
