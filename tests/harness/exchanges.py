"""Calls to a model, in-process: as the gateway sees them, and through a recording."""

import asyncio
import json
from datetime import UTC, datetime
from pathlib import Path

from harness import SAMPLES
from test_agent.config.discovery import load_settings
from test_agent.core.errors import Diagnostics
from test_agent.core.sanitizer import Sanitizer
from test_agent.core.settings import RecordingRules
from test_agent.gateway.exchange import Exchange
from test_agent.gateway.recordings.file import FORMAT, Recording, parse_recording, recording_text
from test_agent.gateway.recordings.replay import RecordedModel
from test_agent.gateway.recordings.selection import recorded_calls
from test_agent.gateway.traits import NO_TRAITS
from test_agent.gateway.wire import Request
from test_agent.gateway.wires import gemini, route_of


def as_bytes(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def events_as_bytes(*events):
    """A text stands as it is after `data:`."""
    return "".join(f"data: {each if isinstance(each, str) else json.dumps(each)}\n\n" for each in events).encode()


def request_to(where, body=None, method="POST", **more):
    """`where` is a path, or a wire format."""
    path = where if isinstance(where, str) else "/models/m:generateContent" if where is gemini.WIRE else where.path
    wire, purpose = route_of(method, path.partition("?")[0])
    chunks = [as_bytes({wire.messages_key: []} if body is None else body)] if method == "POST" else []
    return Request(wire, method, path.partition("?")[0], path, {}, chunks, purpose, **more)


def exchange_of(where, answer=b"", body=None, *, status=200, whole=True, traits=NO_TRAITS, **more):
    exchange = Exchange(request_to(where, body, **more), traits)
    exchange.begin(status, {})
    exchange.receive(as_bytes(answer))
    exchange.whole = whole
    return exchange


def placeholders_of(environ=(), **paths):
    settings = load_settings(SAMPLES, dict(environ), Diagnostics())
    return Sanitizer(settings, paths, format=FORMAT)


def recorded(*exchanges, sanitizer=None):
    """The text of their recording."""
    calls = recorded_calls(exchanges, sanitizer or placeholders_of())
    return recording_text(Recording("openai", "m", "agent", "1", datetime.now().astimezone(), (), False, calls))


def recorded_model(text, *, sanitizer=None, traits=NO_TRAITS, mask=(), ignore=(), tolerant=False):
    recording, rules = parse_recording(text, Path("a.json")), RecordingRules(mask, ignore, UTC)
    return RecordedModel(recording, "a.json", [], rules, sanitizer or placeholders_of(), traits, tolerant=tolerant)


def answers_of(model, *requests):
    """Raises `ReplayMismatch`."""

    async def answers():
        found = []
        for request in requests:
            async with model.answer(request) as answer:
                found.append(answer)
        return found

    return asyncio.run(answers())


def replayed(text, *requests, **options):
    return answers_of(recorded_model(text, **options), *requests)


def asking(*texts, **more):
    """A request of chat completions."""
    return {"messages": [{"role": "user", "content": text} for text in texts], **more}
