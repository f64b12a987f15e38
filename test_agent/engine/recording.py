"""Keeping a live attempt that passed, as its case's recording."""

from datetime import datetime
from typing import Any

from test_agent.agents.agent import Agent
from test_agent.core import limits
from test_agent.core.errors import SetupError
from test_agent.core.results import Check
from test_agent.core.text import count
from test_agent.engine.wiring import Wired, maker
from test_agent.gateway.recordings.file import Recording, parse_recording, recording_text
from test_agent.gateway.recordings.keeping import recorded_calls
from test_agent.kinds.kind import Case
from test_agent.kinds.stand_ins import recording_path
from test_agent.sites.har.recorded import write_with_pages


def keep(case: Case[Any], wired: Wired, agent: Agent | None) -> Check:
    settings, link, _, placeholders, freezing = wired
    assert link and link.line and placeholders and freezing
    exchanges = link.line.exchanges
    if not any(exchange.outcome.reply for exchange in exchanges):
        return Check.error("record", "could not be recorded: no call went through the gateway")
    if not all(exchange.body is not None for exchange in exchanges):
        return Check.error("record", "could not be recorded: a request is not a JSON object")
    calls, pages = recorded_calls(exchanges, placeholders), freezing.entries(placeholders)
    secrets = tuple(sorted(placeholders.used & settings.agent.env.keys()))
    made = (*maker(agent if case.needs.agent else None), datetime.now().astimezone())
    text = recording_text(Recording(link.model.provider, link.model.name, *made, secrets, bool(pages), calls))
    path = recording_path(settings.root, case)
    har = path.with_suffix(".har")
    if len(text.encode(errors="replace")) > limits.FILE_BYTES:
        return Check.error("record", f"could not be recorded within the limit of {limits.FILE_BYTES // limits.MB} MB")
    try:
        parse_recording(text, path)  # a file that cannot be read would stop every run
    except SetupError as error:
        return Check.error("record", f"could not be recorded: the file {error.problems[0].what.partition(';')[0]}")
    write_with_pages(path, text, pages)
    named = f"It holds {', '.join(secrets)} by name, wherever the value stood." if secrets else ""
    kept = f", and {count(len(pages), 'request')} to public sites in {har.name}" if pages else ""
    return Check.passed(
        "record", f"Recorded {count(len(calls), 'call')} in {path.relative_to(settings.root)}{kept}.", named
    )
