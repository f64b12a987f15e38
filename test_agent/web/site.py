"""A frozen site: the entries of the HAR files among the fixtures, by address."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from test_agent.core.errors import Diagnostics
from test_agent.core.settings import Settings
from test_agent.web.har.entry import Entry, content_of
from test_agent.web.har.masks import masked_url
from test_agent.web.matcher import Address, Identity, identity

Site = dict[Address, list[Entry]]


def site_of(entries: Sequence[Entry]) -> Site:
    site: Site = {}
    for entry in entries:
        site.setdefault(Address.of(entry.method, entry.url), []).append(entry)
    return site


def read_sites(settings: Settings, diagnostics: Diagnostics) -> Site | None:
    """All the HAR files among the fixtures as one site, or None if there is no such file."""
    if not settings.fixtures or not (paths := list(_find_hars(settings.fixtures, diagnostics))):
        return None
    from test_agent.web.har.reader import read_har

    entries: list[Entry] = []
    served: dict[Identity, Entry] = {}  # each request's first answer in the files so far
    for path in paths:
        with diagnostics.gathering():
            own: dict[Identity, Entry] = {}
            for entry in read_har(path, settings.fixtures, diagnostics).entries:
                request = identity(entry, settings.frozen)
                if request not in served:
                    entries.append(entry)
                if not entry.left_out:
                    own.setdefault(request, entry)
            for request, entry in own.items():
                first = served.setdefault(request, entry)
                if first is not entry and content_of(first.body) != content_of(entry.body):
                    url = masked_url(first.url)
                    diagnostics.warn(f"an earlier HAR file has other content for {url}, and that one is served", path)
    return site_of(entries)


def _find_hars(folder: Path, diagnostics: Diagnostics) -> Iterator[Path]:
    for place, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        for name in sorted(name for name in names if not name.startswith(".")):
            if name.lower().endswith((".har", ".har.zip")):
                yield Path(place, name)
            elif re.search(r"(?i)\.har\.(gz|bz2|xz|zst|br|7z)$", name):
                diagnostics.warn("is not served as a frozen site; unpack it, or make it a .har.zip", Path(place, name))
