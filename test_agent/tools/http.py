"""`http_request`."""

import asyncio
import hashlib
import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from test_agent.core import exact_json, hosts, limits
from test_agent.core.hosts import LOOPBACK_HOSTS
from test_agent.core.keys import Key
from test_agent.core.output import Output, Unread, misread
from test_agent.core.quoting import looks_like_a_form, looks_like_json
from test_agent.core.request_pattern import METHODS
from test_agent.tools import arguments, cookies
from test_agent.tools.errors import ToolFailed
from test_agent.tools.files import content_of
from test_agent.tools.session import ToolSession
from test_agent.tools.state import BROWSER, ObservedRequest
from test_agent.tools.tool import Args, Tool
from test_agent.web import outgoing

if TYPE_CHECKING:
    import aiohttp
    from yarl import URL

_REDIRECTS = 10
_BODY_BYTES = 2 * limits.MB


def _file(session: ToolSession, name: str) -> tuple[bytes, str]:
    import mimetypes

    return content_of(session, name), mimetypes.guess_type(name)[0] or "application/octet-stream"


async def _body(session: ToolSession, args: Args) -> tuple[bytes | None, str | None]:
    """With its type."""
    import aiohttp

    if "body_path" in args:
        return _file(session, args["body_path"])
    if "multipart" in args:
        form = aiohttp.FormData(quote_fields=False, default_to_multipart=True)
        for part in args["multipart"]:
            if "file_path" in part:
                data, sort = _file(session, part["file_path"])
                name = part.get("filename") or session.path(part["file_path"]).name
                form.add_field(part["name"], data, filename=name, content_type=part.get("content_type", sort))
            else:
                given = {key: part.get(key) for key in ("filename", "content_type")}
                form.add_field(part["name"], part.get("value", ""), **given)
        return await (whole := form()).as_bytes(), whole.content_type
    if not (body := args.get("body")):
        return None, None
    sort = "x-www-form-urlencoded" if looks_like_a_form(body) else "json" if looks_like_json(body) else ""
    body = body.removesuffix("\n") if looks_like_a_form(body) else body  # YAML's `|` ends in one
    return body.encode(errors="replace"), f"application/{sort}" if sort else "text/plain; charset=utf-8"


def _route(session: ToolSession, url: "URL") -> dict[str, Any]:
    """A development server's certificate is its own."""
    import ssl

    web, local = session.context.web, url.host in LOOPBACK_HOSTS
    if not web.proxy or (local and not web.with_loopback) or hosts.allows(web.direct, str(url)):
        return {"ssl": not local}
    trust = ssl.create_default_context(cafile=web.certificate) if web.certificate else True
    return {"proxy": outgoing.proxy_url(web.proxy), "ssl": trust}


def _jar(session: ToolSession, user: str | None) -> "aiohttp.CookieJar | None":
    import aiohttp

    return None if user is None else session.jars.setdefault(user, aiohttp.CookieJar(unsafe=True))


async def _request(session: ToolSession, args: Args) -> Output:
    from yarl import URL

    method, url = args.get("method", "GET"), URL(session.url(args["url"]))
    data, sort = await _body(session, args)
    headers = {"user-agent": "test-agent", "accept": "*/*"}
    headers |= {"content-type": sort} if (sort := args.get("content_type", sort)) else {}
    own = {name.lower(): value for name, value in args.get("headers", {}).items()}
    if "credential" in args:
        name, value = session.context.app.keyring.get(args["credential"]).header()
        own[name.lower()] = value
    session.last_user = user = args.get("user")
    jar = _jar(session, user)
    async with outgoing.session(jar) as client:
        for _ in range(_REDIRECTS + 1):
            route = _route(session, URL(session.require_allowed(str(url))))
            if user == BROWSER:
                await cookies.take_from_the_browser(session, url)
            logged = session.log_request(method, str(url), headers | own, data or b"")
            async with client.request(
                method, url, headers=headers | own, data=data, allow_redirects=False, **route
            ) as response:
                logged.status = response.status
                if user == BROWSER:
                    await cookies.give_to_the_browser(session, url, response.cookies.values())
                moved = response.status in (301, 302, 303, 307, 308) and response.headers.get("Location")
                if not moved or not args.get("follow_redirects", True):
                    output = await _output(response, min(args.get("max_bytes") or _BODY_BYTES, limits.FILE_BYTES))
                    session.traffic.append(
                        ObservedRequest(method, str(url), response.status, output.text, unread=output.unread)
                    )
                    return output
                session.traffic.append(ObservedRequest(method, str(url), response.status))
            before, url = url, url.join(URL(moved))
            if response.status < 307 and method != "HEAD" and (response.status == 303 or method == "POST"):
                method, data = "GET", None
                headers.pop("content-type", None)
                own.pop("content-type", None)
            if url.origin() != before.origin():
                own = {}  # they may hold a credential
    raise ToolFailed(f"the request was redirected more than {_REDIRECTS} times")


def _cut_at(most: int) -> Unread:
    if most == limits.FILE_BYTES:
        return Unread(f"was cut short at the limit of {most // limits.MB} MB", cut=True)
    return Unread(f"was cut short at {most:,} bytes; raise max_bytes", cut=True)


async def _output(response: "aiohttp.ClientResponse", most: int) -> Output:
    data = bytearray()
    while len(data) <= most and (chunk := await response.content.readany()):
        data += chunk
    try:
        text = data[:most].decode(response.charset or "utf-8-sig", "replace")
    except (LookupError, ValueError):
        text = data[:most].decode(errors="replace")
    unread = misread(text)
    if len(data) > most:
        text, unread = f"{text}…", _cut_at(most)  # the mark also lets the start of a secret be found
    indented = None  # drills from Astonish expect JSON as that shows it
    with suppress(exact_json.JsonError):
        indented = json.dumps(exact_json.loads(text, exact=False), indent=2, ensure_ascii=False, sort_keys=True)
    status, url = response.status, str(response.url)
    headers = {name.lower(): ", ".join(response.headers.getall(name)) for name in response.headers}
    received = {name: morsel.value for name, morsel in response.cookies.items()}
    details = {"status_code": status, "url": url, "headers": headers, "cookies": received, "body": text}
    details |= {"size": len(data[:most]), "sha256": hashlib.sha256(data[:most]).hexdigest()}
    trouble = f"{url} answered {status}" if status >= 400 else None
    return Output(text, details, status, trouble, also_spelt=indented, unread=unread)


async def request(session: ToolSession, args: Args) -> Output:
    try:
        async with asyncio.timeout(session.seconds):
            return await _request(session, args)
    except TimeoutError:
        raise ToolFailed(f"{session.url(args['url'])} did not answer within {session.seconds:g} s") from None
    except outgoing.failures() as error:
        raise ToolFailed(f"the request to {session.url(args['url'])} failed", str(error)) from None


_PART = arguments.record(
    ("value", "file_path"),
    name=arguments.text("The field's name.", required=True),
    value=arguments.text("Its text."),
    file_path=arguments.text("A file to send in it."),
    filename=arguments.text("The file's name, as sent."),
    content_type=arguments.text("Its type."),
)
TOOLS = (
    Tool(
        "http_request",
        "Send an HTTP request. It gives the body.",
        arguments.record(
            ("body", "body_path", "multipart"),
            url=arguments.text("A URL, or a path of the app.", "url", required=True),
            method=arguments.choice("GET by default.", *METHODS),
            headers=Key("object", "Headers by name.", items=arguments.text("")),
            body=arguments.text("JSON, a form such as a=1&b=2, or other text.", "body"),
            body_path=arguments.text("A file to send as the body."),
            multipart=Key("array", "The parts of a multipart form.", items=_PART),
            content_type=arguments.text("The body's type."),
            credential=arguments.text("A stored credential that signs the request."),
            user=arguments.text(f"Requests with the same user share their cookies. `{BROWSER}` has the browser's."),
            follow_redirects=arguments.flag("True by default."),
            timeout=arguments.seconds("Its time limit, in seconds."),
            max_bytes=arguments.whole("How much of the body to read."),
        ),
        request,
        has_code=True,
    ),
)
