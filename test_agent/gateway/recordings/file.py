"""A recording, and its file. docs/reference/recordings.md describes the format."""

import json
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.core import exact_json, values
from test_agent.core.errors import SetupError
from test_agent.core.files import read_text
from test_agent.gateway import payloads
from test_agent.gateway.recordings import streams
from test_agent.gateway.recordings.packer import Packer, Unpacker
from test_agent.gateway.wire import MALFORMED, Body, Purpose, Request, Wire
from test_agent.gateway.wires import route_of

FORMAT = 2
# The provider broke an answer off; the agent left before the reply was finished; it left between that and the usage.
BROKEN, ABANDONED, LEFT = _ENDS = ("broken", "abandoned", "left")
UNSEEN = "no model has seen this prompt"
_FORMS = ("stream", "text", "reply")
_USUAL = {"method": "POST", "query": "", "end": None}  # left out of the file
_WIDTH = 120


class RecordedCall(NamedTuple):
    wire: Wire
    method: str
    path: str
    query: str
    request: Body
    status: int | None = None  # None: the agent hung up before the answer
    form: str = "reply"  # the key that holds the answer in the file
    reply: Any = None
    end: str | None = None  # unless the answer was whole


class RecordedJudge(NamedTuple):
    provider: str
    model: str
    calls: tuple[RecordedCall, ...]


class Recording(NamedTuple):
    provider: str
    model: str
    agent: str
    version: str
    recorded: datetime
    secrets: tuple[str, ...]  # the variables whose values were taken out
    pages: bool  # a HAR file goes with it
    calls: tuple[RecordedCall, ...]
    format: int = FORMAT
    judge: RecordedJudge | None = None  # where it had a session beside that of the calls
    replies_from: datetime | None = None  # when the replies were recorded, if that was for other requests


class NewerFormat(SetupError):
    """It is whole, so `record` must not replace it."""


def recording_text(recording: Recording) -> str:
    packer, since = Packer(), recording.replies_from
    kept = {"kept_replies": {"note": UNSEEN, "recorded": since.isoformat(timespec="seconds")}} if since else {}
    data = {
        "format": FORMAT,
        **kept,
        "provider": recording.provider,
        "model": recording.model,
        "agent": {"name": recording.agent, "version": recording.version},
        "recorded": recording.recorded.isoformat(timespec="seconds"),
        "secrets": recording.secrets,
        "pages": recording.pages,
        "calls": _packed(recording.calls, "calls", packer),
    }
    if judge := recording.judge:
        data["judge"] = {**judge._asdict(), "calls": _packed(judge.calls, "judge/calls", packer)}
    return _laid_out(data) + "\n"


def _packed(calls: Sequence[RecordedCall], at: str, packer: Packer) -> list[dict[str, Any]]:
    packed = []
    for index, call in enumerate(calls):
        request = packer.request(call.request, call.wire.messages_key, f"{at}/{index}/request")
        asked = {"method": call.method, "path": call.path, "query": call.query, "request": request}
        reply = packer.value(call.reply, f"{at}/{index}/{call.form}")
        whole = {**asked, "status": call.status, call.form: reply, "end": call.end}
        packed.append({key: value for key, value in whole.items() if key not in _USUAL or value != _USUAL[key]})
    return packed


def _laid_out(value: Any, key: str = "", indent: str = "\n") -> str:
    """Indented JSON, in which what is short, and each list of numbers, takes one line."""
    line = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict | list) or key == "values" or (len(line) <= _WIDTH and '"$lines"' not in line):
        return line
    inner = indent + "  "
    if isinstance(value, dict):
        entries = [f"{_laid_out(name)}: {_laid_out(item, name, inner)}" for name, item in value.items()]
        return "{" + inner + f",{inner}".join(entries) + indent + "}"
    if all(isinstance(item, int | float) for item in value):
        return line
    return "[" + inner + f",{inner}".join(_laid_out(item, "", inner) for item in value) + indent + "]"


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

    unpacker = Unpacker(escapes_places=data["format"] > 1)

    def call(*keys: str | int) -> Any:
        return read(lambda raw: _call(raw, unpacker, "/".join(map(str, keys)), data["format"]), *keys)

    def calls(*keys: str) -> tuple[RecordedCall, ...]:
        return tuple(call(*keys, index) for index in range(read(_count, *keys)))

    def judge() -> RecordedJudge:
        provider, model = (read(values.text, "judge", key) for key in ("provider", "model"))
        return RecordedJudge(provider, model, calls("judge", "calls"))

    return Recording(
        read(values.text, "provider"),
        read(values.text, "model"),
        read(values.text, "agent", "name"),
        read(values.text, "agent", "version"),
        read(_moment, "recorded"),
        read(lambda names: tuple(values.variables(dict.fromkeys(values.texts(names), ""))), "secrets"),
        read(bool, "pages"),
        calls("calls"),
        data["format"],
        judge() if "judge" in data else None,
        read(_moment, "kept_replies", "recorded") if "kept_replies" in data else None,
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


def _call(raw: Any, unpacker: Unpacker, at: str, format_number: int) -> RecordedCall:
    method, query, end = ({**_USUAL, **raw}[key] for key in ("method", "query", "end"))
    route = route_of(method, raw["path"])
    if route is None or route.purpose == Purpose.FREE:
        raise ValueError(f"no wire format has the path {raw['path']}")
    if not isinstance(query, str) or end not in (None, *_ENDS):
        raise ValueError(f"its query must be text, and its end one of {', '.join(_ENDS)}")
    form = next((form for form in _FORMS if form in raw), "reply")
    request, reply = (unpacker.value(raw[key], f"{at}/{key}") for key in ("request", form))
    status = None if raw["status"] is None else values.whole(200, 599)(raw["status"])
    if form != "reply":
        payloads.encode(
            streams.streamed(reply, lambda value, _: value) if form == "stream" else payloads.TextBody(reply)
        )
    elif format_number == 1 and status == 200:  # it may have to become a stream
        route.wire.split(Request(route.wire, "POST", raw["path"], "", {}, [b"{}"]), {**reply})
    return RecordedCall(route.wire, method, raw["path"], query, {**request}, status, form, reply, end)
