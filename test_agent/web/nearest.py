"""Explaining a request that is not frozen: the nearest one that is, what differs, and which setting would help."""

import json
from collections.abc import Callable, Collection, Sequence
from itertools import islice
from typing import Any

from test_agent.core.errors import nearest
from test_agent.core.exact_json import map_strings
from test_agent.core.redaction import Secrets
from test_agent.core.settings import FrozenSettings
from test_agent.core.text import shared_start
from test_agent.matchers import json_path
from test_agent.matchers.difference import ABSENT, differences, explain
from test_agent.web.har.entry import Entry, content_of
from test_agent.web.har.masks import is_password, masked_fields, masked_url
from test_agent.web.matcher import JSON, TEXT, Address, body_of, query_of

_MOST_DIFFERENCES = 4


def nearest_address(asked: Address, frozen: Collection[Address]) -> Address | None:
    """On the same host, or on one with much the same name."""
    hosts = {each.host for each in frozen}
    host = asked.host if asked.host in hosts else nearest(asked.host, sorted(hosts), 0.75)

    def likeness(other: Address) -> tuple[Any, ...]:
        shared = shared_start(asked.path, other.path) + shared_start(asked.path[::-1], other.path[::-1])
        same_path, same_origin = other.path == asked.path, other.origin == asked.origin
        return same_path, shared, same_origin, other.method == asked.method, -len(other.path)

    return max((each for each in frozen if each.host == host), key=likeness, default=None)


def explain_miss(
    asked: Entry, candidates: Sequence[Entry], rules: FrozenSettings, hide: Callable[[str], str]
) -> list[str]:
    """`candidates` share one address. `hide` takes the secrets out of a text, before that is cut."""

    def parts(entry: Entry) -> dict[str, Any]:
        """An entry that says nothing of its body takes any."""
        body = asked_body if entry.sent is None else body_of(content_of(entry.sent), rules)
        query = query_of(entry.url, rules).value
        address = Address.of(entry.method, entry.url)._asdict()
        return {**address, "query": query, "body": body.value, "format": body.format}

    def distance(entry: Entry) -> tuple[int, int]:
        """Among as many differences, one in a value that starts alike is the nearer."""
        found = list(islice(differences(parts(entry), now), 50))
        return len(found), -sum(shared_start(str(old), str(new)) for _, old, new in found)

    asked_body = body_of(content_of(asked.sent or b""), rules)
    now = map_strings(parts(asked), hide, keys=False)
    entry = min(candidates, key=distance)
    then = map_strings(parts(entry), hide, keys=False)
    masks: dict[str, str] = {}
    changes = explain(masked_fields(then, masks), masked_fields(now, masks), Secrets(), _MOST_DIFFERENCES)
    lines = [f"nearest frozen: {entry.method} {masked_url(entry.url)}"]
    lines += [f"  {line.removeprefix('.')}" for line in changes]
    if all(then[part] == now[part] for part in Address._fields) and (settings := _settings_for(then, now)):
        lines.append(f"if that differs on every visit, set {settings} under [frozen]")
    return [f"  {line}" for line in lines]


def _settings_for(then: dict[str, Any], now: dict[str, Any]) -> str:
    """Those that would make the two the same, if any would. To ignore a password would let a wrong one in."""
    if any(is_password(str(step)) for path, *_ in differences(then, now) for step in path):
        return ""
    keys = sorted({str(path[0]) for path, *_ in differences(then["query"], now["query"])})
    fields: dict[str, None] = {}
    for path, old, new in differences(then["body"], now["body"]):
        is_an_item = path and isinstance(path[-1], int) and (old is ABSENT or new is ABSENT)
        if not path or now["format"] == TEXT or (now["format"] == JSON and is_an_item):
            return ""
        if now["format"] == JSON:
            # An index at the end picks one value out of several that mean different things.
            fields[json_path.show((*json_path.for_every_item(path[:-1]), path[-1]))] = None
        else:
            fields[str(path[0])] = None
    if then["format"] != now["format"] or len(keys) + len(fields) > _MOST_DIFFERENCES:
        return ""
    settings = {"ignore_query": keys, "ignore_body": list(fields)}
    return " and ".join(f"{key} = {json.dumps(names, ensure_ascii=False)}" for key, names in settings.items() if names)
