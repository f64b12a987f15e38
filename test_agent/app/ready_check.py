"""Reading a ready check: `ready` in the settings, and `ready_check` in a drill suite."""

from typing import Any

from test_agent.core import values
from test_agent.core.hosts import LOOPBACK
from test_agent.core.keys import Key, KeyPath, Table
from test_agent.core.settings import Ready
from test_agent.core.values import Document

READY_SECONDS = 30.0
# What each type of check looks at: the key that it needs, and then those that it may have.
_USES = {"http": ("url", "contains", "pattern"), "port": ("port", "host"), "output_contains": ("pattern",)}
_SECONDS = values.spelt(values.or_zero(values.seconds))

READY_KEYS = {
    "type": values.choice("ready check", _USES, "What to check; without it, a url or a port decides."),
    "url": Key("string", "An address that must answer with a status below 400.", values.url),
    "contains": Key("string", "Text that the answer from the url must contain.", values.text),
    "pattern": Key("string", "A regex for the answer from the url, or the text for output_contains.", values.words),
    "port": Key("integer", "A port that must be open.", values.spelt(values.whole(0, 65535))),
    "host": Key("string", "The host of the port; localhost if there is a type.", values.words, LOOPBACK),
    "timeout": Key("number", "How many seconds to wait.", _SECONDS, READY_SECONDS),
    "stable_count": Key(
        "integer", "How many checks in a row must pass; 3 if there is a type.", values.spelt(values.whole(0, 10**9)), 1
    ),
    "interval": Key("number", "The seconds between those checks; 2 if there is a type.", _SECONDS, 0.0),
}
READY = Key("object", "How to tell that it is ready.", fields=READY_KEYS)
_DEFAULTS_WITH_TYPE = {"host": "localhost", "stable_count": 3, "interval": 2.0}  # Astonish's


def read_ready(document: Document, raw: Any, keys: KeyPath) -> Ready | None:
    """None if there is nothing to check, or after an error, which is noted."""
    if not raw and document.path.suffix != ".toml":
        return None
    padding = _padding(document, raw)
    if padding:
        raw = {name: value for name, value in raw.items() if name not in padding or value not in (None, "")}
    check = document.table(raw, keys, READY_KEYS)
    if not isinstance(raw, dict) or len(check) < len(raw):
        return None

    kind = check["type"] or ("http" if "url" in check else "port")
    needed = _USES[kind][0]
    unused = [name for names in _USES.values() for name in names if name in check and name not in _USES[kind]]
    unused = [name for name in unused if name not in padding]
    if "contains" in check and "pattern" in check:
        document.error(f"{keys[-1]} takes either contains or pattern", keys)
    elif check[needed] and not unused:
        return _ready(document, check, kind, keys)
    elif "type" not in check:
        document.error(f"{keys[-1]} needs either a url, with or without contains or pattern, or a port", keys)
    elif unused:
        document.error(f"a {keys[-1]} of type {kind} does not use {unused[0]}", (*keys, unused[0]))
    elif padding and check["port"] == 0:  # Astonish writes that for "none"
        document.diagnostics.warn(f"this {keys[-1]} checks nothing", document.path, document.line_of(keys))
    else:
        document.error(f"a {keys[-1]} of type {kind} needs a {needed}", keys)
    return None


def _padding(document: Document, raw: Any) -> set[str]:
    """The keys that may be empty or unused, because Astonish writes them into its YAML for every type."""
    if document.path.suffix == ".toml" or not isinstance(raw, dict) or "type" not in raw:
        return set()
    return READY_KEYS.keys() - {"type", "contains"}


def _ready(document: Document, check: Table, kind: str, keys: KeyPath) -> Ready | None:
    given = {name: value for name, value in check.items() if value}  # 0 stands for the default
    options = Table(READY_KEYS, _DEFAULTS_WITH_TYPE | given if "type" in check else given)
    timeout = options["timeout"]
    if kind == "http":
        try:
            pattern = values.regex(check["pattern"]) if "pattern" in check else None
        except ValueError as error:
            document.error(f"pattern {error}", (*keys, "pattern"))
            return None
        ready = Ready.at(check["url"], check["contains"], timeout)._replace(pattern=pattern)
    elif kind == "port":
        ready = Ready(host=options["host"], port=check["port"], url=None, contains=None, timeout=timeout)
    else:
        ready = Ready(host=LOOPBACK, port=None, url=None, contains=check["pattern"], timeout=timeout)
    return ready._replace(stable_count=options["stable_count"], interval=options["interval"])
