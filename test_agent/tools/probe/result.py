"""What a probe's folder says about it. Warnings come from what happened, never from words in its output."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.core import limits
from test_agent.core.errors import SetupError
from test_agent.core.files import write_file
from test_agent.core.output import JsonResult
from test_agent.core.process import ProcessResult
from test_agent.core.redaction import Secrets
from test_agent.core.text import plain
from test_agent.matchers import bot_wall, emptiness
from test_agent.matchers.json_result import last_json

STATUS, NOT_JSON, EXPECTATION = "http_4xx_or_5xx_detected", "json_parse_failure_detected", "assertion_received_false"
EMPTY, NO_RESULTS, WALL = "empty_collection_detected", "no_results_detected", "bot_challenge_detected"
UNCHECKED = "page_not_checked"
_CUT = "…"
SPILL = "large_tool_results"
_SHOWN = 20_000  # bytes of each stream
_JUDGED = 4 * limits.MB  # from the end of the output
_LONGEST_LINE = 16 * limits.MB
_BLOCK = limits.MB
NO_JSON = (
    "no JSON result was printed last, or it repeats a key, or is over the limit of "
    f"{_JUDGED // limits.MB} MB ({_LONGEST_LINE // limits.MB} MB as the last line)"
)
CUT_STREAM = f"has only the start and end of a stream that is over the limit of {_SHOWN:,} bytes"


class ProbeExit(NamedTuple):
    finished: ProcessResult
    late: bool
    seconds: float
    broken: str  # what to say if Playwright never got going
    no_browser: str  # and if Chromium did not


class ProbeResult(NamedTuple):
    execution_ok: bool
    warnings: Mapping[str, str]  # each with what it rests on
    exit_code: int | None
    stdout: str
    stderr: str
    timed_out: bool = False
    setup_error: bool = False
    data: JsonResult | None = None  # the JSON that it printed last. Unlike the texts, it is not redacted.
    unmasked: str = ""  # both streams, for assertions
    is_cut: bool = False  # a stream is shown in part
    printed: str | None = None  # `stdout` without masks, if it is short and holds no secret

    @property
    def ok(self) -> bool:
        return self.execution_ok and not self.warnings

    @property
    def unjudged(self) -> str | None:
        """Why, if all that speaks against it is a page that could not be checked."""
        return self.warnings[UNCHECKED] if self.execution_ok and [*self.warnings] == [UNCHECKED] else None

    @property
    def why_not_ok(self) -> str | None:
        """As words that follow a name."""
        if self.timed_out:
            return "timed out"
        if self.warnings:
            return "; ".join(f"has {name}: {why}" for name, why in self.warnings.items())
        return None if self.ok else "did not finish"

    def as_error(self) -> SetupError:
        """Of a setup error. The last line of `stderr` is the remedy."""
        said, _, remedy = self.stderr.strip().rpartition("\n")
        return SetupError(remedy, quoted=said)

    def as_json(self, failed_class: str, earlier_failures: int = 0) -> dict[str, Any]:
        told = {key: getattr(self, key) for key in ("exit_code", "stdout", "stderr", "timed_out", "setup_error")}
        verdicts = {"ok": self.ok, "execution_ok": self.execution_ok, "data_ok": not self.warnings}
        advice = {"reasons": [*self.warnings.values()], "next": self._next(failed_class, earlier_failures)}
        return {**verdicts, "warnings": [*self.warnings], **advice, **told}

    def _next(self, failed_class: str, earlier_failures: int) -> str | None:
        if self.ok:
            return None
        if self.setup_error:
            return "Stop: no other code will run either. Report what stderr says."
        if earlier_failures:
            return "Stop: two tries have failed. Report the partial data, and what is missing."
        if WALL in self.warnings:
            return "Do not try to get past the wall. Try class C: another source for the same data."
        other = "class B (`page`)" if failed_class == "A" else "class A (`request`)"
        return f"This was class {failed_class}. Try {other}, or class C: another source for the same data."


def setup_error(what: str) -> ProbeResult:
    return ProbeResult(False, {}, None, "", f"{what}\n", setup_error=True)


def result_in(folder: Path, ending: ProbeExit, secrets: Secrets, spill: Path) -> ProbeResult:
    notes: dict[str, list[dict[str, Any]]] = {}
    for line in _end_of(folder / "notes.jsonl", _JUDGED).split("\n"):
        with suppress(ValueError, LookupError, TypeError):
            notes.setdefault((note := json.loads(line))["sort"], []).append(note)
    finished, statuses = ending.finished, [note.get("status") for note in notes.get("test", ())]
    timed_out, flooded = ending.late or "timedOut" in statuses, (folder / "flooded").exists()
    if "loaded" not in notes and not timed_out:
        return setup_error(f"{secrets.redact(plain(finished.stdout))[-2000:]}\n{secrets.redact(ending.broken)}".strip())
    ran = finished.code == 0 and statuses == ["passed"] and not timed_out
    stdout, stderr = (_shown(folder / name, secrets, spill) for name in ("stdout", "stderr"))
    if "browser" in notes:
        return setup_error(f"{stderr[-2000:]}\nChromium did not start: {ending.no_browser}".strip())._replace(
            exit_code=finished.code
        )
    seconds = next((note.get("seconds") for note in notes.get("test", ()) if not ending.late), None) or ending.seconds
    if timed_out:
        stderr += f"The probe was stopped at its limit of {seconds:g} s.\n"
    if flooded:
        stderr += f"It printed more than the limit of {limits.PROBE_OUTPUT_BYTES // limits.MB} MB.\n"
    if finished.code == 0 and set(statuses) <= {"skipped"}:
        stderr += "No test ran.\n"
    if len(statuses) > 1:
        stderr += f"A probe is one test, run once. This file ran or skipped {len(statuses)}.\n"
    if (printed := _end_of(folder / "stdout", _JUDGED)) == _CUT:
        printed = _end_of(folder / "stdout", _LONGEST_LINE)
    data = last_json(printed)
    warnings = {name: secrets.redact(why) for name, why in _warnings(folder, notes, printed, data, ran)}
    streams = [path for name in ("stdout", "stderr") if (path := folder / name).is_file()]
    result = ProbeResult(ran, warnings, finished.code, stdout, stderr, timed_out, data=data)
    return result._replace(
        unmasked="\n".join(_end_of(path, _SHOWN) for path in streams),
        is_cut=any(path.stat().st_size > _SHOWN for path in streams),
        printed=plain(printed) if len(printed.encode()) <= _SHOWN and not secrets.found_in(plain(printed)) else None,
    )


def _warnings(
    folder: Path, notes: Mapping[str, list[dict[str, Any]]], printed: str, data: JsonResult | None, ran: bool
) -> Iterator[tuple[str, str]]:
    first = {sort: found[0] for sort, found in notes.items()}
    if note := first.get("status"):
        yield STATUS, f"{note.get('url')} answered {note.get('status')}"
    if note := first.get("json"):
        yield NOT_JSON, f"{note.get('url')} was read as JSON, but is not JSON"
    if data := data or last_json(_end_of(folder / "logged.json", _JUDGED)):
        yield from data_warnings(data.value)
    elif ran:  # code that broke off has said enough by that
        yield NO_RESULTS, NO_JSON if printed.strip() else "nothing was printed"
    if "expectation" in notes:
        yield EXPECTATION, "an expect() failed"
    for path in sorted((folder / "pages").iterdir()):
        with suppress(ValueError, LookupError, TypeError):
            page = json.loads(path.read_bytes())
            if bot_wall.is_wall(page["html"], page["headers"]):
                yield WALL, f"{page['url']} is a CAPTCHA or a bot wall"
                return
    if note := first.get("unchecked"):
        yield UNCHECKED, f"{note.get('url')} could not be checked for a bot wall: {note.get('why')}"


def data_warnings(value: Any) -> Iterator[tuple[str, str]]:
    if where := emptiness.empty_collection(value):
        yield EMPTY, f"{where} is empty"
    if where := emptiness.count_of_none(value):
        yield NO_RESULTS, f"{where} is 0"


def _end_of(path: Path, most: int) -> str:
    if not path.is_file():
        return ""
    with open(path, "rb") as file:
        start = file.seek(max(0, path.stat().st_size - most))
        text = file.read().decode(errors="replace")
    return (text.partition("\n")[2] or _CUT) if start else text


def _shown(path: Path, secrets: Secrets, spill: Path) -> str:
    """A long one is kept whole in a file, and only its ends are shown."""
    if not path.is_file() or path.stat().st_size <= _SHOWN:
        return secrets.redact(plain(_end_of(path, _SHOWN)))
    with open(path, "rb") as file:
        kept = spill / SPILL / f"{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}-{path.name}.txt"
    write_file(kept, _redacted(path, secrets))
    with open(kept, "rb") as file:
        start = file.read(_SHOWN // 2)
        file.seek(max(len(start), kept.stat().st_size - _SHOWN // 4))
        cut = f"\n[… cut. All {kept.stat().st_size:,} bytes are in {SPILL}/{kept.name}]\n"
        return plain(start.decode(errors="ignore")) + cut + plain(file.read().decode(errors="ignore"))


def _redacted(path: Path, secrets: Secrets) -> Iterator[bytes]:
    with open(path, encoding="utf-8", errors="replace", newline="") as file:
        for text in secrets.redact_blocks(iter(lambda: file.read(_BLOCK), "")):
            yield re.sub(r"\x1b\[[\d;]*m", "", text).encode()
