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
from test_agent.agents.preset import Web
from test_agent.core.errors import Findings, SetupError
from test_agent.core.file_names import stored_or_portable
from test_agent.core.placeholders import Placeholders
from test_agent.core.settings import FrozenSettings, Settings
from test_agent.sites import outgoing
from test_agent.sites.authority import authority
from test_agent.sites.freezing import Freezing
from test_agent.sites.har.entry import CREATOR, Entry
from test_agent.sites.har.reading import read_har
from test_agent.sites.har.writing import replacing_har
from test_agent.sites.matching import identity
from test_agent.sites.misses import Miss, Visitor
from test_agent.sites.proxy import proxy

# A page that polls is never idle, and is frozen as far as it came.
_VISIT = """const page = new Page();
await page.goto(URL, { timeout: MILLISECONDS });
try { await page.waitForState({ state: "networkidle", timeout: 5000 }); } catch {}
return true;
"""


class Written(NamedTuple):
    path: Path
    requests: int
    misses: Sequence[Miss]


async def freeze(settings: Settings, urls: Sequence[str], name: str | None, timeout: float) -> list[Written]:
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
    placeholders = Placeholders(settings, {})
    kept: dict[Path, tuple[list[Entry], Visitor]] = {}
    with authority() as issuer:
        async with outgoing.session() as session:
            for path, group in groups.items():
                freezing = Freezing(session, settings.agent.proxy, settings.frozen, visitor := Visitor())
                async with proxy(freezing.handle, issuer) as through:
                    for url in group:
                        await _visit(url, binary, settings, Web(*through, with_loopback=True), visitor, timeout)
                kept[path] = freezing.entries(placeholders), visitor
    with ExitStack() as all_or_none:
        for path, (entries, _) in kept.items():
            all_or_none.enter_context(replacing_har(path, _merged(earlier[path], entries, settings.frozen)))
    return [Written(path, len(entries), visitor.misses) for path, (entries, visitor) in kept.items()]


async def _visit(url: str, binary: Binary, settings: Settings, web: Web, visitor: Visitor, timeout: float) -> None:
    script = _VISIT.replace("MILLISECONDS", str(int(timeout * 1000))).replace("URL", json.dumps(url))
    finished = await lightpanda.replay(binary, settings, script, web, visitor, timeout + 10)
    if miss := next((miss for miss in visitor.misses if miss.is_page), None):
        raise SetupError(f"nothing was frozen, since a page did not load: {miss.shown()}")
    if finished.trouble:
        raise SetupError(f"nothing was frozen, since the browser {finished.trouble} at {url}", quoted=finished.stderr)


def _earlier(path: Path, folder: Path) -> list[Entry]:
    """What an earlier `freeze` kept of other pages stays."""
    if not path.exists():
        return []
    har = read_har(path, folder, Findings())
    if har.creator != CREATOR:
        raise SetupError("was not written by freeze, and stays as it is; choose another file with --name", path)
    if broken := next((entry for entry in har.entries if entry.left_out), None):
        raise SetupError(f"cannot keep {broken.url}, as {broken.left_out}; mend or delete that entry", path)
    return har.entries


def _merged(earlier: Sequence[Entry], new: Sequence[Entry], rules: FrozenSettings) -> list[Entry]:
    """The answers to one request keep their order."""

    def request_of(entry: Entry) -> object:
        # A file may have no postData for a request that had no body.
        return identity(entry._replace(sent=entry.sent or b""), rules)

    seen = set(map(request_of, new))
    others = [entry for entry in earlier if request_of(entry) not in seen]
    return sorted([*others, *new], key=lambda entry: identity(entry, rules))
