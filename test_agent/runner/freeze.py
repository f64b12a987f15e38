"""Loading real pages in the browser, and keeping what it fetched as frozen sites."""

import json
import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from test_agent.agents import lightpanda
from test_agent.agents.agent import Agent
from test_agent.agents.binary import Binary
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.file_names import stored_or_portable
from test_agent.core.sanitizer import Sanitizer
from test_agent.core.settings import FrozenSettings, Settings
from test_agent.web import outgoing
from test_agent.web.authority import authority
from test_agent.web.freezer import Freezer
from test_agent.web.har.entry import CREATOR, Entry
from test_agent.web.har.reader import read_har
from test_agent.web.har.writer import replacing_har
from test_agent.web.matcher import identity
from test_agent.web.proxy import proxy
from test_agent.web.request_log import Miss, RequestLog
from test_agent.web.route import WebRoute

# A page that polls is never idle, and is frozen as far as it came.
_VISIT = """const page = new Page();
await page.goto(URL, { timeout: MILLISECONDS });
try { await page.waitForState({ state: "networkidle", timeout: 5000 }); } catch {}
return true;
"""


class FrozenFile(NamedTuple):
    path: Path
    requests: int
    misses: Sequence[Miss]


async def freeze(settings: Settings, urls: Sequence[str], name: str | None, timeout: float) -> list[FrozenFile]:
    """One file for each host, unless `name` gives one for all. Nothing is written unless every page loads."""
    if not outgoing.is_http_proxy(settings.agent.proxy):
        raise SetupError(outgoing.ONLY_HTTP_PROXIES)
    folder = settings.fixtures or settings.root / "fixtures"
    groups: dict[Path, list[str]] = {}
    for url in urls:
        host = re.sub(r"[^\w.-]+", "-", urlsplit(url).netloc.rpartition("@")[2].lower()).strip("-.")
        file = stored_or_portable(folder, f"{(name or host).removesuffix('.har')}.har", ".har")
        groups.setdefault(folder / file, []).append(url)
    earlier = {path: _earlier(path, folder) for path in groups}
    binary = (await Agent.find(lightpanda.PRESET, settings)).binary
    sanitizer = Sanitizer(settings, {})
    kept: dict[Path, tuple[list[Entry], RequestLog]] = {}
    with authority() as issuer:
        async with outgoing.session() as session:
            for path, group in groups.items():
                freezer = Freezer(session, settings.agent.proxy, settings.frozen, request_log := RequestLog())
                async with proxy(freezer.handle, issuer) as through:
                    for url in group:
                        await _visit(
                            url, binary, settings, WebRoute(*through, with_loopback=True), request_log, timeout
                        )
                kept[path] = freezer.entries(sanitizer), request_log
    with ExitStack() as all_or_none:
        for path, (entries, _) in kept.items():
            all_or_none.enter_context(replacing_har(path, _merged(earlier[path], entries, settings.frozen)))
    return [FrozenFile(path, len(entries), request_log.misses) for path, (entries, request_log) in kept.items()]


async def _visit(
    url: str, binary: Binary, settings: Settings, web: WebRoute, request_log: RequestLog, timeout: float
) -> None:
    script = _VISIT.replace("MILLISECONDS", str(int(timeout * 1000))).replace("URL", json.dumps(url))
    finished = await lightpanda.replay(binary, settings, script, web, request_log, timeout + 10)
    if miss := next((miss for miss in request_log.misses if miss.is_page), None):
        raise SetupError(f"nothing was frozen, since a page did not load: {miss.shown()}")
    if finished.trouble:
        raise SetupError(f"nothing was frozen, since the browser {finished.trouble} at {url}", quoted=finished.stderr)


def _earlier(path: Path, folder: Path) -> list[Entry]:
    """What an earlier `freeze` kept of other pages stays."""
    if not path.exists():
        return []
    har = read_har(path, folder, Diagnostics())
    if har.creator != CREATOR:
        raise SetupError("was not written by freeze, and is left unchanged; choose another file with --name", path)
    if broken := next((entry for entry in har.entries if entry.left_out), None):
        raise SetupError(f"cannot keep {broken.url}, as {broken.left_out}; fix or delete that entry", path)
    return har.entries


def _merged(earlier: Sequence[Entry], new: Sequence[Entry], rules: FrozenSettings) -> list[Entry]:
    """The answers to one request keep their order."""

    def request_of(entry: Entry) -> object:
        # A file may have no postData for a request that had no body.
        return identity(entry._replace(sent=entry.sent or b""), rules)

    seen = set(map(request_of, new))
    others = [entry for entry in earlier if request_of(entry) not in seen]
    return sorted([*others, *new], key=lambda entry: identity(entry, rules))
