"""HAR files under their real URLs, and `freeze`."""

import base64
import gzip
import json
import shutil
import socket
import ssl
import threading
from contextlib import contextmanager, suppress

import pytest
import trustme
from harness import SAMPLES, free_port, http_server, load, step
from harness.hars import entry, har

HTML = {"Content-Type": "text/html"}


def headings(*urls):
    return f"""const page = new Page(), found = [];
        for (const url of {json.dumps(urls)}) {{ await page.goto(url); found.push(page.extract({{h: "h1"}}).h); }}
        return found;"""


def test_pages_are_served_as_browsers_and_playwright_export_them(suite):
    packed = [{"name": "Content-Encoding", "value": "br"}, {"name": "Content-Length", "value": "1"}]
    latin = [{"name": "content-type", "value": "text/html; charset=iso-8859-1"}, {"name": ":status", "value": "200"}]
    suite.write("fixtures/sites/body.html", "<h1>From a file</h1>")
    site = har(
        entry("https://shop.invalid/?b=2&a=%7E", "<h1>Tromsø</h1>", response={"headers": [*packed, *latin]}),
        entry("http://shop.invalid:8080/old", status=301, response={"redirectURL": "https://shop.invalid/file"}),
        entry("https://shop.invalid/file", _file="body.html"),
        entry("https://shop.invalid/64", base64.b64encode(b"<h1>Base64</h1>").decode(), encoding="base64"),
        entry("https://shop.invalid/twice", status=0),
        *(entry("https://shop.invalid/twice", f"<h1>{word}</h1>") for word in ("First", "Second")),
        entry("data:text/plain,a"),
    )
    suite.write("fixtures/sites/shop.har", site.encode("utf-8-sig"))
    suite.write("fixtures/local.html", '<h1></h1><script src="https://cdn.invalid/a.js"></script>')
    cdn = entry("https://cdn.invalid/a.js", 'document.querySelector("h1").append("CDN")', mimeType="text/javascript")
    suite.write("fixtures/cdn.har", har(cdn))
    urls = ["https://SHOP.invalid:443/?a=~&b=2#top", "http://shop.invalid:8080/old", "https://shop.invalid/64"]
    suite.replay("a", headings(*urls), '["Tromsø", "From a file", "Base64"]')
    for name in "bc":
        suite.replay(name, headings(*["https://shop.invalid/twice"] * 3), '["First", "Second", "Second"]')
    suite.replay("d", headings(f"{suite.url}/local.html"), '["CDN"]')
    suite.run().expect(0, "4 passed")
    assert list((suite.outside / "tmp").iterdir()) == []  # the authority is gone


def test_what_it_lacks_is_a_404_that_is_listed_and_never_forwarded(suite):
    suite.write("fixtures/a.har", har(entry("https://shop.invalid/", '<h1>Shop</h1><script src="/gone.js"></script>')))
    suite.replay("pass", headings("https://shop.invalid/"), '["Shop"]')
    suite.replay("fail", headings("http://other.invalid/"), '["Other"]')
    with http_server(lambda request: request.reply(b"<h1>Other</h1>", headers=HTML)) as proxy:
        ran = suite.run("-j", 1, env={"LP_HTTP_PROXY": proxy.url}).expect(1)
    failed, passed = ran.out.split("PASS: ")
    assert "    404: http://other.invalid/ (this request is not frozen)" in failed
    assert "    404: https://shop.invalid/gone.js (this request is not frozen)" in passed
    assert "gone.js" not in failed
    assert proxy.seen == []
    suite.replay("fail", 'await new Page().goto("http://other.invalid/"); return ["Gone"]')
    suite.run("update-golden", "-y", "-k", "fail").expect(1, "REFUSED", "the page http://other.invalid/ was a 404")


def test_a_post_needs_the_body_that_was_frozen(suite):
    form = '<form method="post"><input name="q"><button>Go</button></form>'
    posted = entry("https://shop.invalid/", "<h1>Found</h1>", method="POST", request={"postData": {"text": "q=buoy"}})
    suite.write("fixtures/a.har", har(entry("https://shop.invalid/", form), posted))
    for word in ("buoy", "boat"):
        script = f"""const page = new Page(); await page.goto("https://shop.invalid/");
            page.fill({{selector: "input", value: "{word}"}}); page.click({{selector: "button"}});
            await page.waitForState("load"); return page.extract({{h: "h1"}})"""
        suite.replay(word, script, '{"h": "Found"}')
    ran = suite.run().expect(1, "this POST request is frozen only with another body", 'body.q   "buoy" → "boat"')
    assert ran.verdicts == {"replay/buoy": "PASS", "replay/boat": "FAIL"}


def test_live_cases_do_not_see_it_and_other_agents_do(suite):
    suite.write("fixtures/a.har", har(entry("https://shop.invalid/", "Oslo")))
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.turns("qa/a/oslo", turns := [{"text": "ok"}])
    suite.agent("""
        say(task)
        print(urllib.request.urlopen("https://shop.invalid/").read() if "https_proxy" in os.environ else "No proxy")
    """)
    with suite.model(turns):
        assert suite.run().expect(1, "No proxy").verdicts == {"qa/a/oslo": "FAIL", "qa/a/oslo@scripted": "PASS"}


broken_files = pytest.mark.parametrize(
    ("text", "message"),
    [
        (har(entry("https://a.invalid/"))[:60], "is not valid JSON"),
        ("{}", "1: is not a HAR file"),
        (har({"request": {"url": "https://a.invalid/"}}), "4: entry 0 lacks 'response'"),
        (har(entry("/relative")), "is not an absolute URL"),
        (har(entry("https://a.invalid:port/")), "entry 0 is not valid"),
        (har(entry("https://a.invalid/", 7)), "entry 0 is not valid: its text is not text"),
        (har(entry("https://a.invalid/", _file="gone.html")), "its _file 'gone.html' does not exist"),
        (har(entry("https://a.invalid/", _file="../test-agent.toml")), "is outside fixtures/"),
    ],
)


@broken_files
def test_a_broken_file_is_refused(folder, text, message):
    folder.replay("a", "return 1", "1")
    folder.write("fixtures/a.invalid.har", text)
    load(folder).expect_errors("fixtures/a.invalid.har:", message)


def test_a_broken_file_stops_the_run(suite):
    suite.replay("a", "return 1", "1")
    suite.write("fixtures/a.har", har({"request": {"url": "https://a.invalid/"}}))
    suite.run().expect(2, "fixtures/a.har:4: entry 0 lacks 'response'")


@broken_files
def test_a_broken_file_is_left_as_it_is_by_freeze(suite, text, message):
    suite.write("fixtures/a.invalid.har", text)
    suite.run("freeze", "https://a.invalid/").expect(2, message)
    assert suite.read("fixtures/a.invalid.har") == text


def test_two_files_that_disagree_get_a_warning(suite):
    for name in "ab":
        suite.write(f"fixtures/{name}.har", har(entry("https://a.invalid/", f"<h1>{name}</h1>")))
    suite.replay("a", headings("https://a.invalid/"), '["a"]')
    suite.run().expect(0, "fixtures/b.har:1: an earlier HAR file has other content for https://a.invalid/")


@contextmanager
def public_site(suite, answer):
    """https://shop.invalid, behind a proxy that wants a password."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("shop.invalid").configure_cert(context)
    (suite.outside / "ca.pem").write_bytes(authority.cert_pem.bytes())

    def pipe(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def tunnel(request):
        assert request.headers["Proxy-Authorization"] == "Basic YWRhOmh1bnRlcjI="
        with socket.create_connection(site.server_address) as onward:
            request.reply(b"")
            threading.Thread(target=pipe, args=(request.connection, onward), daemon=True).start()
            pipe(onward, request.connection)

    with http_server(answer, context) as site, http_server(tunnel) as proxy:
        yield {
            "LP_HTTP_PROXY": proxy.url.replace("//", "//ada:hunter2@"),
            "SSL_CERT_FILE": str(suite.outside / "ca.pem"),
        }


def test_freeze_keeps_what_the_browser_fetched_and_no_credentials(suite):
    script = 'fetch("/data").then(r => r.text()).then(t => document.querySelector("h1").append(t))'
    pages = {"/": f"<h1></h1><script>{script}</script>", "/data": "Buoys", "/other": "<h1>Other</h1>"}

    def answer(request):
        headers = HTML | {"Set-Cookie": "session=abcdef", "X-Auth-Token": "ghijkl", "Content-Encoding": "gzip"}
        request.reply(
            gzip.compress(pages.get(request.path, "").encode()), 200 if request.path in pages else 404, headers
        )

    def kept():
        return {path.name: path.read_text() for path in (suite.root / "fixtures").rglob("*") if path.is_file()}

    with public_site(suite, answer) as env:
        suite.run("freeze", "https://shop.invalid/", env={**env, "SSL_CERT_FILE": ""}).expect(2, "certificate")
        ran = suite.run("freeze", "https://shop.invalid/", env=env)
        ran.expect(0, "FROZEN: 2 requests in fixtures/shop.invalid.har")
        before = kept()
        assert "Buoys" in before.values()
        assert not [secret for secret in ("abcdef", "ghijkl", "hunter2") if secret in str(before)]
        suite.run("freeze", "https://shop.invalid/", env=env).expect(0)
        suite.run("freeze", "https://shop.invalid/other", "https://shop.invalid/gone", env=env).expect(2, "404")
        assert kept() == before
        pages["/data"] = "Gauges"
        for page in ("", "other"):
            suite.run("freeze", f"https://shop.invalid/{page}", env=env).expect(0)
    assert "Buoys" not in kept().values()
    wait = 'await page.waitForState("networkidle"); found.push'
    script = headings("https://shop.invalid/", "https://shop.invalid/other").replace("found.push", wait)
    suite.replay("a", script, '["Gauges", "Other"]')
    suite.run().expect(0)


def test_a_local_server_can_be_frozen_beside_the_fixtures(suite):
    with http_server(lambda request: request.reply(b"<h1>App</h1>", headers=HTML)) as app:
        suite.run("freeze", "--name", "app", app.url).expect(0, "fixtures/app.har")
    suite.write("fixtures/a.html", "<h1>Fixture</h1>")
    suite.replay("a", headings(app.url, f"{suite.url}/a.html"), '["App", "Fixture"]')
    suite.run().expect(0)


def test_what_freeze_refuses(suite):
    suite.run("freeze", "shop.invalid").expect(2, "must be a URL")
    suite.run("freeze", f"http://127.0.0.1:{free_port()}/").expect(2, "nothing was frozen", "502")
    suite.run("freeze", "http://a.invalid", env={"LP_HTTP_PROXY": "socks5://127.0.0.1:1"}).expect(
        2, "must be an HTTP proxy"
    )
    suite.write("fixtures/a.invalid.har", har())
    suite.run("freeze", "http://a.invalid").expect(2, "was not written by freeze")


def test_a_site_that_cannot_be_written_whole_leaves_no_body_behind(suite):
    def answer(request):
        page = b"<script src=large.js></script>" if request.path.endswith("/") else b"//" * 100_000
        request.reply(page, headers={"Content-Type": "text/html" if request.path.endswith("/") else "text/javascript"})

    with http_server(answer) as server:
        limited = ["sh", "-c", 'ulimit -f 100; exec "$@"', "sh"]
        suite.run("freeze", f"{server.url}/", prefix=limited).expect(2, "cannot write")
    assert [path for path in suite.root.rglob("*") if ".files" in str(path) or path.suffix == ".har"] == []


def test_a_stored_site_still_opens(suite):
    shutil.copytree(SAMPLES / "recording-1/golden/recordings/qa/harbour", suite.root / "fixtures")
    suite.replay("a", headings("http://harbour.invalid/"), '["Harbour: Skarvik"]')
    suite.run().expect(0)


@pytest.mark.parametrize("second", ["app", "other"])
def test_pages_that_post_different_bodies_to_one_url_all_stay(suite, second):
    def answer(request):
        post = f'fetch("/api", {{method: "POST", body: "{request.path}"}}).then(r => r.text())'
        page = f"<h1></h1><script>{post}.then(t => document.querySelector('h1').append(t))</script>"
        request.reply(request.body or page.encode(), headers=HTML)

    with http_server(answer) as app:
        for name, page in (("app", "a"), (second, "b")):
            suite.run("freeze", "--name", name, f"{app.url}/{page}").expect(0)
    script = headings(f"{app.url}/a", f"{app.url}/b")
    suite.replay(
        "a", script.replace("found.push", 'await page.waitForState("networkidle"); found.push'), '["/a", "/b"]'
    )
    assert "warning" not in suite.run().expect(0).err


def test_a_host_with_an_underscore(suite):
    suite.write("fixtures/a.har", har(entry("https://my_host.shop.invalid/", "<h1>Mine</h1>")))
    suite.replay("a", headings("https://my_host.shop.invalid/"), '["Mine"]')
    suite.run().expect(0)


@pytest.mark.parametrize("bodies", ["attach", "embed"])
def test_a_file_that_playwright_wrote(suite, browser, bodies):
    def answer(request):
        if request.path == "/old":
            return request.reply(b"", 302, {"Location": "/new"})
        headers = {"Content-Type": "text/html; charset=utf-8", "Content-Encoding": "gzip"}
        return request.reply(gzip.compress("<h1>Tromsø</h1>".encode()), headers=headers)

    file = suite.write("fixtures/shop/shop.har", "")
    with http_server(answer) as app, browser.new_context(record_har_path=file, record_har_content=bodies) as context:
        context.new_page().goto(f"{app.url}/old")
    file.write_text(file.read_text().replace(app.url, "https://shop.invalid"))
    suite.replay("a", headings("https://shop.invalid/old"), '["Tromsø"]')
    suite.run().expect(0)


@pytest.mark.parametrize("mode", ["full", "minimal"])
def test_an_archive_that_playwright_wrote_of_a_call_to_another_origin(suite, browser, mode):
    def api(request):
        allowed = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "content-type"}
        request.reply(b"Got " + request.body, headers=allowed)

    file = suite.root / "fixtures/shop.har.zip"
    with http_server(api) as other:
        other.RequestHandlerClass.do_OPTIONS = other.RequestHandlerClass.handle_any
        call = (
            f'fetch("{other.url}/a", {{method: "POST", body: "[1]", headers: {{"Content-Type": "application/json"}}}})'
        )
        page = (
            f"<body><script>{call}.then(r => r.text()).then(t => document.body.innerHTML = `<h1>${{t}}</h1>`)</script>"
        )
        with (
            http_server(lambda request: request.reply(page.encode(), headers=HTML)) as app,
            browser.new_context(record_har_path=file, record_har_mode=mode) as context,
        ):
            tab = context.new_page()
            tab.goto(app.url)
            tab.wait_for_selector("h1")
    suite.replay(
        "a", headings(app.url).replace("found.push", 'await page.waitForSelector("h1"); found.push'), '["Got [1]"]'
    )
    shown = step("browser_evaluate", ("contains", "Got [1]"), expression="document.body.innerText")
    suite.drill("a", step("browser_navigate", url=app.url), step("browser_wait_for", text="Got"), shown)
    suite.with_chromium()
    assert "warning" not in suite.run().expect(0, "2 passed").err


def test_freeze_heeds_the_settings_and_keeps_an_empty_post_apart(suite):
    page = """<body><script>(async () => {
        const ask = (body) => fetch(`/a?_=${Math.random()}`, {method: "POST", body});
        const answers = [await ask(), await ask("q=rope&id=" + Math.random())];
        const texts = await Promise.all(answers.map((each) => each.text()));
        document.body.innerHTML = `<h1>${texts} ${answers[0].headers.get("X-Total")}</h1>`;
    })()</script>"""

    def answer(request):
        body = page.encode() if request.command == "GET" else b"(" + request.body[:6] + b")"
        request.reply(body, headers=HTML | {"X-Total": "12", "X-Token": "abcdef"})

    suite.settings('[frozen]\nignore_query = ["_"]\nignore_body = ["id"]\nkeep_headers = ["x-TOTAL"]')
    with http_server(answer) as app:
        for _ in range(2):
            suite.run("freeze", "--name", "app", app.url).expect(0)
    text = suite.read("fixtures/app.har")
    assert "abcdef" not in text
    posted = [each["request"].get("postData", {}).get("text") for each in json.loads(text)["log"]["entries"]]
    assert [body and body[:6] for body in posted] == [None, "q=rope", ""]
    script = headings(app.url).replace("found.push", 'await page.waitForSelector("h1"); found.push')
    suite.replay("a", script, '["(),(q=rope) 12"]')
    suite.run().expect(0)
