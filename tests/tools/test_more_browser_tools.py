"""Dialogs, files, tabs, what a site stores, and emulation, in the real Chromium."""

import json
from http.cookies import SimpleCookie

import pytest
from harness import do, page_has, step
from yarl import URL

from test_agent.tools.cookies import for_the_browser

PAGE = """<title>Start</title><p id=out></p><script>var say = (text) => out.innerText = JSON.stringify(text)</script>
<button id=ask onclick="say(prompt('Name?', 'Petrel'))">Ask</button>
<button id=two onclick="say([confirm('First?'), confirm('Second?')])">Two</button>
<input type=file multiple hidden onchange="say([...this.files].map((each) => each.name))">
<a id=get href="/report?Content-Disposition=attachment;filename=../a.json">Get</a>
<a id=raw download=a.bin href="data:application/octet-stream;base64,AAD/gQ==">Raw</a>
<div id=from draggable=true>From</div><div id=to ondragover="return false" ondrop="say('dropped')">To</div>
<button title="Pin it" aria-label=Pin>📌</button><span title="Due today">!</span>
<button id=load onclick="fetch('/api/items?status=202')">Load</button>
<iframe srcdoc="<button id=in onclick=&quot;parent.say('framed')&quot;>In</button>"></iframe>"""
OPEN = do("navigate", url="/")


def value(expression, expected):
    return do(
        "evaluate", ("jq", f".[0] == {json.dumps(expected)}"), expression=f"(async () => [await ({expression})])()"
    )


def header(name, expected):
    return value(f"fetch('/echo').then((it) => it.json()).then((it) => it['{name}'] ?? null)", expected)


def test_dialogs_files_and_frames(suite, served):
    served.pages["/"] = PAGE
    suite.write("a.txt", "a")
    ask, two = do("click", selector="#ask"), do("click", selector="#two")
    suite.drill(
        "all",
        do("navigate", ("exit_code", "0"), page_has("[title=Pin it]"), ("element_exists", "Due today"), url="/"),
        do("click", page_has('"Petrel"'), ("exit_code", "0"), selector="#ask"),
        ask,
        do("handle_dialog", page_has('"Tern"'), ("contains", "Name?"), accept=True, promptText="Tern"),
        two,
        do("handle_dialog", accept=False),
        do("handle_dialog", page_has("[false,true]"), ("contains", "Second?")),
        do("file_upload", page_has('["a.txt","test-agent.toml"]'), paths=["a.txt", "test-agent.toml"]),
        do("download", ("jq", 'has("Host")'), selector="#get"),
        do("download", ("jq", "$step.size == 4"), selector="#raw"),
        do("drag", page_has("dropped"), startSelector="#from", endSelector="#to"),
        do("click", page_has("framed"), ("selector_visible", "#in"), selector="#in"),
        do("response_body", action="listen", urlPattern="*/api/items*"),
        do("click", selector="#load"),
        do("response_body", ("exit_code", "202"), ("contains", "Host"), action="read"),
        do("pdf", ("jq", ".size_bytes > 1000")),
    )
    fails = {
        "no-dialog": (
            [ask, do("snapshot"), do("handle_dialog", ("exit_code", "0"), timeout_ms=100)],
            "no dialog opened",
        ),
        "unread": ([do("click", page_has("x"), selector="#ask"), do("handle_dialog")], "cannot be read until"),
        "no-file": ([do("file_upload", ("exit_code", "0"), paths=["gone.txt"])], "gone.txt"),
        "binary": ([do("download", ("not_contains", "Oops"), selector="#raw")], "ERROR"),
    }
    for name, (nodes, _) in fails.items():
        suite.drill(name, OPEN, *nodes)
    suite.run()
    suite.expect_cases({f"drill/{name}": row[1] for name, row in fails.items()} | {"drill/all": None})
    kept = {path.suffix: path.read_bytes() for path in (suite.attempt_folder("drill/all") / "downloads").iterdir()}
    assert kept[".bin"] == b"\0\0\xff\x81" and kept[".pdf"].startswith(b"%PDF") and b"Host" in kept[".json"]


def test_tabs_cookies_storage_and_emulation(suite, served):
    served.pages.update({"/": "<title>Start</title>", "/other": "<meta name=viewport content='width=device-width'>"})
    as_browser = {"user": "browser", "url": "/set?Set-Cookie=early=1"}
    suite.drill(
        "data",
        step("http_request", **as_browser),
        OPEN,
        step("http_request", **as_browser | {"url": "/set?Set-Cookie=late=2&status=302&Location=/"}),
        {"args": {"tool": "browser_cookies", "action": "set", "name": "own", "value": "3"}},
        do("cookies", ("jq", '[.cookies[].name] == ["early", "late", "own"]'), action="get"),
        step("http_request", **as_browser | {"url": "/set?Set-Cookie=early=%3BMax-Age=0"}),
        value("document.cookie", "late=2; own=3"),
        do("storage", action="set", kind="session", key="a", value="'\"1"),
        do("storage", ("jq", '.data == {"a": "\'\\"1"}'), action="getAll", kind="session"),
        do("navigate", url="/other"),
        do("navigate_back", ("contains", "Start")),
        do("tabs", ("jq", "[.tabs[].current] == [false, true]"), action="new", url="/other", incognito=True),
        value("document.cookie", ""),
        do("tabs", action="select", targetId=1),
        do("cookies", action="clear"),
        value("[document.title, document.cookie]", ["Start", ""]),
        do("tabs", action="new", url="/other"),
        do("close", ("contains", "Start")),
    )
    suite.drill(
        "emulation",
        do("navigate", url="/other"),
        do("run_code", code="sessionStorage.kept = localStorage.kept = 'yes'"),
        do("resize", width=500, height=400),
        do("set_media", colorScheme="dark"),
        do("set_headers", headers={"X-Tide": "low"}),
        do("set_geolocation", latitude=60.4, longitude=5.3),
        do("set_timezone", timezone="Asia/Tokyo"),
        do("set_locale", locale="fr-FR"),
        value("[innerWidth, new Date(0).getHours(), navigator.language]", [500, 9, "fr-FR"]),
        value(
            "[matchMedia('(prefers-color-scheme: dark)').matches, sessionStorage.kept, localStorage.kept]",
            [True, "yes", "yes"],
        ),
        value(
            "new Promise((give) => navigator.geolocation.getCurrentPosition((it) => give(it.coords.latitude)))", 60.4
        ),
        header("X-Tide", "low"),
        do("set_credentials", username="ada", password="pw"),
        do("navigate", ("exit_code", "401"), url="/in?status=401&WWW-Authenticate=Basic"),
        do("navigate", url="/other"),
        do("set_device", device="pixel 7"),
        value("[innerWidth, navigator.userAgent.includes('Android')]", [412, True]),
        do("set_offline", offline=True),
        value("fetch('/echo').catch(() => 'cut')", "cut"),
    )
    suite.run().expect(0, "2 passed")
    assert "Basic YWRhOnB3" in [request.headers["Authorization"] for request in served.seen]


@pytest.mark.parametrize(
    ("line", "url", "expected"),
    [
        ("a=1", "http://localhost/x/y", {"domain": "127.0.0.1", "path": "/x", "httpOnly": False}),
        ("a=1; Domain=shop.test; Path=/; HttpOnly", "http://www.shop.test/x/y", {"domain": ".shop.test", "path": "/"}),
        ("a=1; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:09 GMT", "http://a.test", {"expires": 1060}),
        (
            "a=1; Expires=Thu, 01 Jan 1970 00:00:00 GMT; SameSite=lax",
            "http://a.test",
            {"expires": 1, "sameSite": "Lax"},
        ),
        ("a=1; Domain=op.test", "http://shop.test", None),
    ],
)
def test_a_responses_cookie_as_the_browser_takes_it(line, url, expected):
    cookie = for_the_browser(SimpleCookie(line)["a"], URL(url), now=1000)
    assert (cookie and {key: cookie[key] for key in expected}) == expected
