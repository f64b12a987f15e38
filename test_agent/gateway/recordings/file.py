"""A recording, and its file. docs/recordings.md describes the format."""

import json
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.core import exact_json, values
from test_agent.core.errors import SetupError
from test_agent.core.files import read_text
from test_agent.gateway.recordings.packing import Packer, Unpacker
from test_agent.gateway.wire import MALFORMED, Request, Wire
from test_agent.gateway.wires import wire_of_call

FORMAT = 1


class RecordedCall(NamedTuple):
    wire: Wire
    path: str
    request: dict[str, Any]
    status: int | None  # None: the agent hung up before the answer
    reply: Any


class Recording(NamedTuple):
    provider: str
    model: str
    agent: str
    version: str
    recorded: datetime
    secrets: tuple[str, ...]  # the variables whose values were taken out
    pages: bool  # a HAR file goes with it
    calls: tuple[RecordedCall, ...]


class NewerFormat(SetupError):
    """It is whole, so `record` must not replace it."""


def recording_text(recording: Recording) -> str:
    packer, calls = Packer(), []
    for index, call in enumerate(recording.calls):
        request = packer.request(call.request, call.wire.messages_key, f"calls/{index}/request")
        reply = packer.value(call.reply, f"calls/{index}/reply")
        calls.append({"path": call.path, "request": request, "status": call.status, "reply": reply})
    data = {
        "format": FORMAT,
        "provider": recording.provider,
        "model": recording.model,
        "agent": {"name": recording.agent, "version": recording.version},
        "recorded": recording.recorded.isoformat(timespec="seconds"),
        "secrets": recording.secrets,
        "pages": recording.pages,
        "calls": calls,
    }
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


def read_recording(path: Path) -> Recording:
    return parse_recording(read_text(path), path)


def parse_recording(text: str, path: Path) -> Recording:
    advice = "restore it, or record the case again"
    try:
        data = exact_json.parse_file(text, path, exact=False)
    except SetupError as error:
        raise SetupError(f"{error.problems[0].what}; {advice}", path, error.problems[0].line) from None
    if not isinstance(data, dict) or type(data.get("format")) is not int or data["format"] < 1:
        raise SetupError(f"is not a recording, as it has no format number; {advice}", path)
    if data["format"] > FORMAT:
        what = f"has format {data['format']}, and this test-agent reads {FORMAT}; upgrade it"
        raise NewerFormat(what, path, exact_json.line_of(text, ["format"]))

    def read(reader: Callable[[Any], Any], *keys: str | int) -> Any:
        try:
            value: Any = data
            for key in keys:
                value = value[key]
            return reader(value)
        except MALFORMED as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            what = f"is damaged at {'/'.join(map(str, keys))} ({cause}); {advice}"
            raise SetupError(what, path, exact_json.line_of(text, keys)) from None

    unpacker = Unpacker()

    def call(index: int) -> Any:
        return read(lambda raw: _call(raw, unpacker, f"calls/{index}"), "calls", index)

    return Recording(
        read(values.text, "provider"),
        read(values.text, "model"),
        read(values.text, "agent", "name"),
        read(values.text, "agent", "version"),
        read(_moment, "recorded"),
        read(lambda names: tuple(values.variables(dict.fromkeys(values.texts(names), ""))), "secrets"),
        read(bool, "pages"),
        tuple(call(index) for index in range(read(_count, "calls"))),
    )


def _moment(text: Any) -> datetime:
    moment = datetime.fromisoformat(text)
    if moment.tzinfo is None or not 2000 < moment.year < 3000:
        raise ValueError("must be a time with its zone")
    return moment


def _count(calls: Any) -> int:
    if not isinstance(calls, list) or not calls:
        raise ValueError("must be a list of at least one call")
    return len(calls)


def _call(raw: Any, unpacker: Unpacker, at: str) -> RecordedCall:
    if (wire := wire_of_call(raw["path"])) is None:
        raise ValueError(f"no wire format has the path {raw['path']}")
    request, reply = (unpacker.value(raw[key], f"{at}/{key}") for key in ("request", "reply"))
    if raw["status"] is not None and values.whole(200, 599)(raw["status"]) == 200:
        wire.reply(reply)
        wire.split(Request(wire, "POST", raw["path"], "", {}, b"{}"), reply)
    return RecordedCall(wire, raw["path"], {**request}, raw["status"], reply)
