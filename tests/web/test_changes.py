"""Changing responses: HTML, CSS, scripts and JSON, in any encoding."""

import asyncio
import json
from xml.etree import ElementTree

import pytest
from aiohttp import web
from harness.deeds import sent
from hypothesis import given
from hypothesis import strategies as st

from test_agent.web.changes import markup
from test_agent.web.changes.additions import with_a_banner, with_a_text
from test_agent.web.changes.faults import Place, emptying, failing_once, losing
from test_agent.web.changes.handler import Visit
from test_agent.web.changes.renaming import renamable, renamed
from test_agent.web.changes.source import source_of
from test_agent.web.changes.texts import replacing, texts_of

TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "json": "application/json"}
NEW = {"Oslo": "Bergen", "1987": "1983", "Tromsø": "Kvalø"}


def source(kind, text):
    return source_of(TYPES.get(kind, kind), text.encode())


def through(change, body=b"", kind="text/html", request=None, earlier=(), status=200, headers=()):
    """The response, and whether the change has acted."""

    async def forward():
        return web.Response(status=status, body=body, headers={"Content-Type": kind, **dict(headers)})

    request = request or sent("GET /")
    return asyncio.run(change(Visit(request, [*earlier, request], forward))), request.is_changed


PIECES = ["<p", " class=a", ' id="b"', ">", "</p>", "<!--", "-->", "<script>", "</script>", "<![x]>", "<!", "&amp"]
PIECES += ["&#", "<", "\n", "\r\n", "text", "<title>", "/>", "<?", "'", "<![CDATA[", "\u2028", "</"]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_markup_is_read_and_stays_byte_for_byte_if_nothing_changes(page):
    assert "".join(token.raw for token in markup.tokens_of(page)) == page
    assert markup.rewritten(page, lambda _, value: value, lambda token: token.text) == page
    assert markup.with_first_in_body(page, "\0").replace("\0", "", 1) == page


@pytest.mark.parametrize(
    "page",
    [
        "<!DOCTYPE html><html><head><title>a<b</title></head><BODY class=x>|<p>Hi",
        '<script>document.write("<body>")</script><!-- <body> --><body onload="a>b">|Hi',
        "<meta charset=utf-8><style>p{}</style>\n|<h1>Hi</h1>",
        "<noscript><img src=a></noscript><template><p></p></template>|<p>",
        "|Only text",
        "<title>Nothing</title>|",
        "<head></head><frameset></frameset>",
    ],
)
def test_an_addition_goes_first_in_the_body(page):
    assert markup.with_first_in_body(page.replace("|", ""), "|") == page


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        (
            "html",
            "<P CLASS='x'>oslo &lt; 1987&nbsp;</P><b>&copy;</b>",
            "<P CLASS='x'>Bergen &lt; 1983\xa0</P><b>&copy;</b>",
        ),
        ("html", "<p>Oslofjord 19870 1,1987 1987.5", None),
        ("html", '<a href="/Oslo" id=Oslo title=Oslo>Troms&oslash;', '<a href="/Oslo" id=Oslo title="Bergen">Kvalø'),
        (
            "html",
            "<script>Oslo('Oslo', 1987) // it's Oslo</script>",
            "<script>Oslo('Bergen', 1983) // it's Oslo</script>",
        ),
        ("html", "<style>.Oslo { top: 1987 }</style>", None),
        (
            "json",
            '{"Oslo": ["Oslo", 1987, 1987.5, "Troms\\u00f8"]}',
            '{"Oslo": ["Bergen", 1983, 1987.5, "Kval\\u00f8"]}',
        ),
        ("html", '{"a": "<b>\\"Oslo\\" &amp;"}', '{"a": "<b>\\"Bergen\\" &amp;"}'),
        (
            "html",
            "<a href='?a=1&region=eu' TITLE = 'Oslo &amp; \"x\"'>",
            """<a href='?a=1&region=eu' TITLE="Bergen &amp; &quot;x&quot;">""",
        ),
        ("js", 'fetch("/towns/Oslo.json", "oslo"); if (r.status===1987) wait(1987)', None),
        ("js", 'a.replace(/"/g, "Oslo"); b = { year: 1987 }', 'a.replace(/"/g, "Bergen"); b = { year: 1983 }'),
        ("html", f"Oslo &#{'1' * 5000};", None),
        ("text/csv", "Oslo;1987\r\n", "Bergen;1983\r\n"),
        ("css", ".Oslo {}", None),
        ("image/png", "Oslo", None),
    ],
)
def test_texts_are_replaced_and_code_is_not(kind, old, new):
    response, has_acted = through(replacing(NEW), old.encode(), TYPES.get(kind, kind))
    assert (response.body.decode(), has_acted) == (new or old, bool(new))


@pytest.mark.parametrize(
    ("encoding", "kind", "start", "other"),
    [
        ("cp1252", "text/html; charset=ISO-8859-1", "", "Ærø"),
        ("cp1252", "text/html", "<meta charset=windows-1252>", "Ærø €"),
        ("cp1252", "text/html", "", "Ærø"),
        ("shift_jis", "text/html; charset=Shift_JIS", "", "表示"),
        ("utf-16-le", "text/html", "\ufeff", "表示"),
        ("utf-16-be", "text/html; charset=utf-16be", "", "表示"),
        ("utf-8", "text/html; charset=nonsense", "\ufeff", "表示"),
        ("utf-8", "text/html; charset=utf-8", "", "\udcff\udcc3"),
    ],
)
def test_a_page_keeps_its_encoding(encoding, kind, start, other):
    def page(text):
        return f"{start}<body>{text}<i>{other}</i>".encode(encoding, "surrogateescape")

    response, _ = through(replacing(NEW), page(f"<p>{other} Oslo</p>"), kind)
    assert (response.body, response.headers["Content-Type"]) == (page(f"<p>{other} Bergen</p>"), kind)
    assert through(with_a_text("Hello", "/mark"), page(""), kind)[0].body == page("<p>Hello</p>")


def test_a_character_that_the_encoding_lacks_stays_an_entity():
    response, _ = through(replacing(NEW), b"<p>Oslo &#x8868;", "text/html; charset=iso-8859-1")
    assert response.body == b"<p>Bergen &#34920;"


def test_a_changed_page_loses_what_vouches_for_the_old_one():
    headers = {"ETag": '"1"', "Content-Security-Policy": "default-src 'none'", "Set-Cookie": "a=b"}
    page = b'<meta http-equiv="content-security-policy" content=x><script src=a integrity=b></script>Oslo'
    response, _ = through(replacing(NEW), page, status=404, headers=headers)
    assert (response.status, sorted(response.headers)) == (404, ["Content-Type", "Set-Cookie"])
    assert response.body == b"<script src=a></script>Bergen"
    assert not through(replacing(NEW), page, status=206)[1]


@pytest.mark.parametrize("change", [with_a_banner(), with_a_text("a < b", "/mark")])
def test_only_a_page_gets_an_addition(change):
    page = b'<html xmlns="http://www.w3.org/1999/xhtml"><body><br/></body></html>'
    response, has_acted = through(change, page, "application/xhtml+xml")
    assert has_acted and len(ElementTree.fromstring(response.body)[0]) == 2
    for kind, body in (
        ("application/json", b"[1]"),
        ("text/html", b'{"a": 1}'),
        ("text/csv", b"a"),
        ("text/xml", page),
    ):
        assert through(change, body, kind)[0].body == body
    assert not through(change, page, request=sent("GET /", headers={"X-Requested-With": "XMLHttpRequest"}))[1]


def test_the_texts_of_a_page_are_those_that_it_shows():
    page = "<title>A</title><style>p{}</style><p>B\n &amp; C<script>D</script><!-- E --> <i> </i>"
    assert list(texts_of(source("html", page))) == ["A", "B & C"]
    assert list(texts_of(source("json", json.dumps({"key": ["ø", 2]})))) == ["ø", "2"]


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("html", '<label for="§fab" class="§row other" title="row">row</label><a href="a.html#§fab">'),
        ("html", '<p aria-labelledby="§fab other" onclick="$(\'#§fab\').hide()"><style>.§row{}</style>'),
        ("css", "#§fab, p.§row:not(.§row) > row { color: #fab; .§row & { top: 0 } } @media print { .§row {} }"),
        ("css", '/* .row */ a[href=".row"] { background: url(a.row); content: ".row" } .§row {}'),
        ("js", 'const row = document.getElementById("§fab"); row.classList.add(\'§row\'); say("row")'),
        ("js", 'row.querySelectorAll(`li.§row > #§fab[a=".row"]`); row.className = "§row other"'),
        ("js", '// it\'s a row\nx.innerHTML = `<p class="§row" id="§fab">row</p>`'),
        ("js", 'a.replace(/"/g, ""); document.getElementById("§fab")'),
        ("html", """<a href="javascript:$('#§fab').hide()">"""),
        ("json", '{"class": "row"}'),
    ],
)
def test_names_change_where_they_are_names(kind, text):
    assert renamed(source(kind, text.replace("§", "")), {"row": "x-row", "fab": "x-fab"}) == text.replace("§", "x-")


@pytest.mark.parametrize(
    ("kind", "text", "kept"),
    [
        ("js", 'const total = document.getElementById("total"); total.remove()', []),
        ("js", 'const field = (id) => document.getElementById(id); field("total")', ["total"]),
        ("js", "total.textContent = 1", ["total"]),
        ("js", "show(document.forms.total)", ["total"]),
        ("js", "const data = { total: 1 }; each.append(data[each.id])", ["total"]),
        ("js", 'document.getElementById(name + "-7")', ["row-7"]),
        ("js", 'document.getElementById("row-" + 7)', ["row-7"]),
        ("js", "document.querySelector(`.col${n}`)", ["col2"]),
        ("css", '[class^="col"] {}', ["col2"]),
        ("html", '<a data-bs-target="#total">', ["total"]),
        ("html", '<rect fill="url(#total)"/>', ["total"]),
        ("json", '{"html": "<p class=\\"col2\\">"}', ["col2"]),
    ],
)
def test_a_name_that_we_cannot_follow_is_kept(kind, text, kept):
    page = source("html", '<p id="total" class="row-7 col2 md:flex" ><tr id="4101">')
    assert renamable([page, source(kind, text)]) == [name for name in ("col2", "row-7", "total") if name not in kept]


def test_a_name_that_the_case_itself_looks_for_is_kept():
    assert renamable([source("html", '<p id="a" class="done">')], ["p.done"]) == ["a"]


def test_a_place_holds_for_an_attempt_with_other_ids():
    before = [sent(f"GET /items/{number}") for number in (17, 17, 18)]
    change = emptying(Place.of(before[2], before))
    first, second = sent("GET /items/5"), sent("GET http://127.0.0.1:9/items/6")
    assert through(change, b"[1]", "application/json", second, [first, first])[0].body == b"[]"
    assert not through(change, b"[1]", "application/json", sent("GET /items/5"), [first, second])[1]
    assert not through(change, b"[1]", "application/json", sent("GET /users/6"), [sent("GET /users/5")])[1]


def test_a_lost_write_gets_its_old_answer_without_the_cookie():
    writes = [sent("POST /items", status=201, page='{"id": 1}', kind="application/json") for _ in range(2)]
    writes[1].response_headers += (("Set-Cookie", "session=old"), ("Content-Length", "99"))
    change = losing(writes[1], Place.of(writes[1], writes))
    assert not through(change, request=sent("POST /items"))[1]
    response, _ = through(change, request=sent("POST /items"), earlier=writes[:1])
    assert (response.status, response.body, list(response.headers)) == (201, b'{"id": 1}', ["Content-Type"])


def test_only_the_first_request_for_a_page_fails():
    picture = sent("GET /a.png")
    picture.is_resource = True
    asked = [sent("GET /a"), sent("GET /a"), sent("GET /a?page=2"), sent("POST /b"), picture]
    statuses = [through(failing_once(), request=each, earlier=asked[:at])[0].status for at, each in enumerate(asked)]
    assert statuses == [503, 200, 503, 200, 200]
