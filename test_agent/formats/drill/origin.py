"""The scenario that a drill was saved from. Such a drill has no suite: its app is that of `[scenarios]`."""

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from test_agent.core import values
from test_agent.core.advice import command_for
from test_agent.core.errors import Diagnostics
from test_agent.core.files import read_text
from test_agent.core.keys import Reader
from test_agent.core.settings import Settings
from test_agent.core.values import Document
from test_agent.formats.app import Preconditions, read_preconditions

KEYS: dict[str, Reader] = {"scenario": values.words, "scenario_digest": values.words, "preconditions": values.anything}


class Origin(NamedTuple):
    file: str  # within the suite
    digest: str
    preconditions: Preconditions
    settings: Settings


def digest_of(text: str) -> str:
    """Wrapping its lines anew is no change."""
    return hashlib.sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()[:16]


def read_origin(top: Mapping[str, Any], document: Document, settings: Settings) -> Origin | None:
    if "scenario" not in top:
        for key in top.keys() & KEYS.keys():
            document.error(f"{key} is for a drill that was saved from a scenario", (key,))
        return None
    if "suite" in top:
        document.error("a drill that was saved from a scenario runs on that one's app, and takes no suite", ("suite",))
    preconditions = read_preconditions(document, top.get("preconditions"), ("preconditions",))
    return Origin(top["scenario"], top.get("scenario_digest", ""), preconditions, settings)


def lint(origin: Origin, document: Document, diagnostics: Diagnostics) -> None:
    root, line = origin.settings.root, document.line_of(("scenario",))
    if not (root / origin.file).is_file():
        diagnostics.warn(f"{origin.file}, which this was saved from, is gone", document.path, line)
    elif digest_of(read_text(root / origin.file)) != origin.digest:
        again = command_for(root, "record", origin.file)
        diagnostics.warn(f"{origin.file} has changed since this was saved from it; run {again}", document.path, line)
