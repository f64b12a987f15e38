"""Running one probe, in a folder of its own."""

import asyncio
import json
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from test_agent.agents.providers import without_keys
from test_agent.core import limits, process
from test_agent.core.errors import SetupError
from test_agent.core.files import write_file
from test_agent.core.redaction import Secrets
from test_agent.core.scratch import short_scratch
from test_agent.core.settings import Settings
from test_agent.tools.probe import node
from test_agent.tools.probe.code import uses_a_neighbour
from test_agent.tools.probe.result import ProbeExit, ProbeResult, result_in, setup_error
from test_agent.web import chromium
from test_agent.web.route import WebRoute

START_SECONDS = 15.0  # that Node may take before the probe's own time begins
LAST_WORDS_SECONDS = 4.0  # in which Playwright says what it was waiting for
_OURS = ("config.cjs", "notes.cjs", "proxied.cjs", "reporter.cjs", "watch.cjs")
_NOT_PASSED_ON = (
    "NODE_OPTIONS",
    "FORCE_COLOR",
    "PWDEBUG",
    "TEST_WORKER_INDEX",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
)


class Probe(NamedTuple):
    code: str
    seconds: float
    path: Path | None = None  # where the code is from


class ProbeContext(NamedTuple):
    settings: Settings
    web: WebRoute
    secrets: Secrets
    env: Mapping[str, str]
    spill: Path  # the folder that gets `large_tool_results/`
    base_url: str | None = None


async def run_probe(probe: Probe, context: ProbeContext, pids: set[int] | None = None) -> ProbeResult:
    settings = context.settings
    try:
        program = node.find_node(context.env)
        modules = node.find_modules([*([probe.path.parent] if probe.path else []), settings.root], settings.environ)
    except SetupError as error:
        return setup_error(str(error))
    try:
        browser, no_browser = (
            await chromium.executable(settings),
            f"{chromium.GET_CHROMIUM} {program} {modules / node.CLI} install chromium",
        )
    except SetupError as error:  # which only a probe that opens a page has to mind
        browser, no_browser = "/no-chromium", str(error)
    with short_scratch() as folder:
        _prepare_folder(folder, probe, context, modules, browser)
        env = {name: value for name, value in without_keys(context.env).items() if name.upper() not in _NOT_PASSED_ON}
        env |= {"HOME": str(folder), "TMPDIR": str(folder), "NODE_PATH": str(modules), **settings.browser.env}
        env.setdefault("PLAYWRIGHT_BROWSERS_PATH", chromium.playwrights_folder(settings.environ))
        command = [program, str(modules / node.CLI), "test", "--config", str(folder / "config.cjs")]
        late = asyncio.Event()
        clock = asyncio.create_task(_set_when_late(late, folder, probe.seconds))
        finished = None
        try:
            finished = await process.run(
                command, cwd=folder / "work", env=env, timeout=1e9, pids=pids, stop=late, log=True
            )
        except SetupError as error:
            return setup_error(f"{error}; {node.GET_NODE}")
        finally:
            clock.cancel()
            if not finished or finished.code:
                _end_browsers(folder)
        broken = f"Node or @playwright/test is broken; {node.remedy_for(modules, settings.environ)}"
        ending = ProbeExit(finished, late.is_set(), probe.seconds, broken, no_browser)
        return await asyncio.to_thread(result_in, folder, ending, context.secrets, context.spill)


def _prepare_folder(folder: Path, probe: Probe, context: ProbeContext, modules: Path, browser: str | None) -> None:
    for name in _OURS:
        shutil.copyfile(Path(__file__).with_name(name), folder / name)
    for name in ("work", "pages"):
        (folder / name).mkdir()
    (folder / "node_modules").symlink_to(modules)
    write_file(folder / "package.json", "{}")  # else one further up could make ES modules of these
    if probe.path and uses_a_neighbour(probe.code):
        file = probe.path.resolve()
    else:
        write_file(file := folder / "work/probe.spec.ts", probe.code)
    job = {
        "file": str(file),
        "folder": str(file.parent),
        "seconds": probe.seconds,
        "mostBytes": limits.PROBE_OUTPUT_BYTES,
        "baseURL": context.base_url,
        "proxy": chromium.proxy_of(context.web),
        "ownProxy": bool(context.web.certificate),
        "launch": {
            "executablePath": browser,
            "args": chromium.flags(context.settings),
            "chromiumSandbox": chromium.sandboxed(),
        },
    }
    write_file(folder / "job.json", json.dumps(job))


async def _set_when_late(late: asyncio.Event, folder: Path, seconds: float) -> None:
    latest_start, notes = time.monotonic() + START_SECONDS, folder / "notes.jsonl"
    while time.monotonic() < latest_start and not (notes.exists() and b'"began"' in notes.read_bytes()):
        await asyncio.sleep(0.1)
    await asyncio.sleep(seconds + LAST_WORDS_SECONDS)
    late.set()


def _end_browsers(folder: Path) -> None:
    """Playwright starts Chromium in a process group of its own, with its profile in the probe's folder."""
    import psutil

    found = []
    for each in psutil.process_iter():
        with suppress(psutil.Error):
            if f"={folder}/" in " ".join(each.cmdline()):
                each.kill()
                found.append(each)
    psutil.wait_procs(found, timeout=2)
