"""An app behaves behind the proxy of a logged attempt as it does without it."""

import asyncio
import gzip
import threading
from functools import partial

import aiohttp
import pytest
from harness import http_server

from test_agent.web import outgoing
from test_agent.web.log_handler import logged
from test_agent.web.proxy import proxy
from test_agent.web.relay import relay
from test_agent.web.request_log import LogPlan, RequestLog

PACKED = gzip.compress(b"<p>Hello")


def through_the_proxy(visit, *, reads_pages=False):
    """`visit` gets a client that unpacks nothing, and the proxy's port. The log comes back too."""

    async def run():
        request_log = RequestLog(LogPlan(keeps_requests=True, keeps_pages=reads_pages, through_proxy=True))
        async with outgoing.session() as session:
            handler = logged(partial(relay, lambda: session, None, reads_pages=reads_pages), request_log)
            async with (
                proxy(handler, None) as (url, _),
                aiohttp.ClientSession(proxy=url, auto_decompress=False, **outgoing.HEAD_LIMITS) as client,
                asyncio.timeout(60),
            ):
                return await visit(client, int(url.rpartition(":")[2])), request_log

    return asyncio.run(run())


@pytest.mark.parametrize(("method", "reads_pages"), [("GET", False), ("GET", True), ("HEAD", False)])
def test_long_headers_the_host_and_a_packed_body(method, reads_pages):
    headers = {"Content-Type": "text/html", "Content-Encoding": "gzip", "Content-Length": len(PACKED), "X": "y" * 9000}

    async def visit(client, _):
        async with client.request(
            method, f"http://shop.localhost:{app.server_port}", headers={"Cookie": "c" * 9000}
        ) as got:
            return got.headers["X"], got.content_length, await got.read()

    with http_server(lambda request: request.reply(PACKED * (method == "GET"), headers=headers)) as app:
        (long, length, body), request_log = through_the_proxy(visit, reads_pages=reads_pages)
    wanted = b"<p>Hello" if reads_pages else PACKED
    assert (long, length, body) == (headers["X"], len(wanted), wanted * (method == "GET"))
    assert (app.seen[0].headers["Host"], len(app.seen[0].headers["Cookie"])) == (
        f"shop.localhost:{app.server_port}",
        9000,
    )
    assert request_log.requests[0].page == (wanted if reads_pages else None)


def test_a_stream_goes_on_as_it_comes():
    steps = threading.Semaphore(0)

    def answer(request):
        request.reply(b"", headers={"Content-Type": "text/plain"})
        for part in (b"first\n", b"second\n"):
            steps.acquire(timeout=90)
            request.wfile.write(part)

    async def visit(client, _):
        async with client.get(app.url) as got:
            steps.release()
            first = await got.content.readline()
            steps.release()
            return first, await got.read()

    with http_server(answer) as app:
        parts, request_log = through_the_proxy(visit)
    assert (parts, request_log.requests[0].status) == ((b"first\n", b"second\n"), 200)


def test_a_request_arrives_though_its_client_has_hung_up():
    async def visit(_, port):
        _, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(f"POST {app.url}/beacon HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nhi".encode())
        writer.close()
        while not app.seen:
            await asyncio.sleep(0.01)

    with http_server(lambda request: request.reply(b"")) as app:
        _, request_log = through_the_proxy(visit)
    assert app.seen[0].body == request_log.requests[0].sent == b"hi"


def test_a_server_that_is_down_gives_no_page():
    async def visit(client, _):
        with pytest.raises(aiohttp.ServerDisconnectedError):
            await client.post("http://127.0.0.1:9/")

    (request,) = through_the_proxy(visit)[1].requests
    assert request.status is None and "Cannot connect" in request.failure
