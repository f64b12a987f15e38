"""The tools that move files into and out of a page."""

import asyncio
import hashlib
import os
from contextlib import suppress
from typing import TYPE_CHECKING

from test_agent.attempt.artifacts import keepable
from test_agent.core.errors import SetupError
from test_agent.core.file_names import UniqueNames
from test_agent.core.files import read_bytes, write_file
from test_agent.core.keys import Key
from test_agent.core.output import Output, Unread
from test_agent.tools import arguments
from test_agent.tools.errors import ToolFailed
from test_agent.tools.files import as_text, content_of
from test_agent.tools.page.interaction import clickable
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import Args, Tool, action

if TYPE_CHECKING:
    from playwright.async_api import Download

DOWNLOAD = "browser_download"
_FOLDER = "downloads"  # among an attempt's files
_START_SECONDS = 5.0  # for a download to start, once the page is at rest
_TAKES_FILES = "(element) => (element.closest('label')?.control ?? element).type === 'file'"
_BINARY = Unread("is a file that is not text; assert on $step.filename, $step.size or $step.sha256")


async def _upload(session: ToolSession, args: Args) -> Output:
    for name in args["paths"]:
        content_of(session, name)  # for its error
    tabs, paths = await session.tabs(), [session.path(name) for name in args["paths"]]
    target = args if args.keys() & {"ref", "selector"} else {"selector": "input[type=file]"}
    element = await tabs.elements.find(target, visible=False)  # a styled button usually stands in for the field
    if await element.evaluate(_TAKES_FILES):
        await element.set_input_files(paths)
    else:
        await (await tabs.elements.file_chooser_of(await clickable(session, target))).set_files(paths)
    return await tabs.settled()


async def _download(session: ToolSession, args: Args) -> Output:
    element, tabs = await clickable(session, args), session.require_tabs()
    while not tabs.downloads.empty():  # of earlier steps
        tabs.downloads.get_nowait()
    await element.click()
    download = await _started(session)
    if failure := await download.failure():
        raise ToolFailed(f"the download of {download.suggested_filename} failed", f"{download.url}: {failure}")
    try:
        data = read_bytes(await download.path())
    except SetupError as error:
        raise ToolFailed(f"the download {download.suggested_filename} {error.problems[0].what}") from None
    await download.delete()
    try:
        output, is_text = as_text(data), True
    except SetupError:
        output, is_text = Output(data.decode(errors="replace"), unread=_BINARY), False
    details = {"filename": download.suggested_filename, "url": download.url, "size": len(data), "is_text": is_text}
    notes = (_keep(session, download.suggested_filename, data), *await tabs.settle())
    return output._replace(details={**details, "sha256": hashlib.sha256(data).hexdigest()}, notes=notes)


async def _started(session: ToolSession) -> "Download":
    """The app may take its time to make the file."""
    tabs = session.require_tabs()
    while True:
        with suppress(TimeoutError):
            return await asyncio.wait_for(tabs.downloads.get(), min(_START_SECONDS, session.call_seconds_left))
        if not tabs.downloads.empty():
            continue
        if session.call_seconds_left < 1 or not await tabs.elements.may_change():
            loaded = tabs.network.loaded
            raise ToolFailed(
                "the click started no download", f"{loaded.url} answered {loaded.status}" if loaded else ""
            )


def _keep(session: ToolSession, name: str, data: bytes) -> str:
    """With the attempt. It gives a note on that."""
    context = session.context
    try:
        content = keepable(data, context.secrets, is_private=False)
    except SetupError as error:
        return f"{name} is not kept: it {error.problems[0].what}."
    names = UniqueNames()
    for earlier in (each for each in context.files if each.startswith(f"{_FOLDER}/")):
        names.claim(*os.path.splitext(os.path.basename(earlier)))
    file = f"{_FOLDER}/{names.claim(*os.path.splitext(context.secrets.redact(name)))}"
    context.files[file] = content
    return f"The file is the run's {context.folder}/{file}."


async def _pdf(session: ToolSession, args: Args) -> Output:
    tabs = await session.tabs()
    if await tabs.shows_a_secret(page := await tabs.page()):
        raise ToolFailed("the page shows a secret, which must not be written to a PDF")
    data = await page.pdf(print_background=True)
    if "path" not in args:
        return Output.of({"success": True, "size_bytes": len(data)}, notes=(_keep(session, "page.pdf", data),))
    try:
        write_file(session.path(args["path"]), data)
    except SetupError as error:
        raise ToolFailed(error.problems[0].what) from None
    return Output.of({"success": True, "path": args["path"], "size_bytes": len(data)})


TOOLS = (
    action(
        "browser_file_upload",
        "Choose files for a file field, or for the button that asks for them. By default, the page's first field.",
        arguments.record(
            ("ref", "selector"),
            ref=arguments.REF,
            selector=arguments.SELECTOR,
            paths=Key("array", "Within the suite's folder.", required=True, items=arguments.text("")),
        ),
        _upload,
    ),
    Tool(
        DOWNLOAD,
        "Click an element that starts a download. It gives the file's content.",
        arguments.on_element(),
        _download,
        acts=True,
    ),
    Tool(
        "browser_pdf",
        "Print the page to a PDF.",
        arguments.record(path=arguments.text("The file. By default it is kept with the attempt.")),
        _pdf,
    ),
)
