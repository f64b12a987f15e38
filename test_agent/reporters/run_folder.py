"""A run's folder: every attempt's output, `events.jsonl` and `report.json`."""

import fcntl
import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from test_agent.core import limits
from test_agent.core.errors import SetupError
from test_agent.core.file_names import UniqueNames, hashed, portable
from test_agent.core.files import read_text, write_file
from test_agent.core.redaction import Secrets
from test_agent.core.results import CaseResult
from test_agent.core.runs import COMPARE, UPDATE_GOLDEN, Run
from test_agent.core.text import plain
from test_agent.core.variants import MUTATE, PERTURB
from test_agent.reporters.registry import is_rendered, remove_rendered
from test_agent.reporters.report_json import case_to_json, report_text, run_to_json

OWN_FOLDER = ".test-agent"
KEPT_RUNS = 20
REPORT, _EVENTS = "report.json", "events.jsonl"
SIDES = ("a", "b")  # the folders of the two runs, within the --out of a comparison
_OUTPUTS = ("attempts", "services")
_ENTRIES = (REPORT, *_OUTPUTS, _EVENTS)
_LAST = "last-run"
_FIRST_EVENT = b'{"event": "run", "format": '


class RunFolder:
    """While the run lasts, it holds a lock on `events.jsonl`, so that no other run clears the folder."""

    def __init__(self, path: Path, secrets: Secrets) -> None:
        self.path = path
        self._secrets = secrets
        self._logs = UniqueNames()
        self._events = open(path / _EVENTS, "ab", buffering=0)  # noqa: SIM115
        try:
            fcntl.flock(self._events, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._events.close()
            raise SetupError(f"another run is writing to {path}") from None

    @classmethod
    def create(cls, root: Path, out: Path | None, run: Run, secrets: Secrets) -> Self:
        path = out or root / OWN_FOLDER / "runs" / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{run.layer}"
        try:
            if out:
                _require_earlier_run(out)
            path.mkdir(parents=True, exist_ok=True)
            if not out:
                make_own_folder(root)
            folder = cls(path, secrets)
            with ExitStack() as on_failure:
                on_failure.enter_context(folder._events)  # or the lock would outlast the error
                folder._clear()
                if not out:
                    _prune(path.parent, run.layer)
                folder._log({"event": "run", **run_to_json(run)})
                on_failure.pop_all()
        except OSError as error:
            raise SetupError(f"cannot write the run to {path}: {error.strerror}; choose a place with --out") from None
        return folder

    def _clear(self) -> None:
        (self.path / REPORT).unlink(missing_ok=True)
        remove_rendered(self.path)
        for name in _OUTPUTS:
            if (self.path / name).exists():
                shutil.rmtree(self.path / name)
        self._events.truncate(0)

    def _log(self, event: Mapping[str, Any]) -> None:
        data = json.dumps(event).encode() + b"\n"
        try:
            while data:
                data = data[self._events.write(data) :]
        except OSError as error:
            raise SetupError(f"cannot write {self.path / _EVENTS}: {error.strerror}") from None

    def _keep(self, name: str, text: str | bytes) -> None:
        if isinstance(text, bytes):  # its maker has seen to it that it holds no secret
            write_file(self.path / name, text)
            return
        # A log loses its colour codes, which could also stand in the middle of a secret.
        write_file(self.path / name, self._secrets.redact(plain(text) if name.endswith((".txt", ".log")) else text))

    @staticmethod
    def place_of(case_id: str, number: int) -> str:
        """No case's folder lies within an attempt's."""
        parts = (hashed(part) if re.fullmatch(r"(?i)attempt-\d+", part) else part for part in case_id.split("/"))
        return f"attempts/{portable('/'.join(parts))}/attempt-{number}"

    def keep_attempt(self, folder: str, files: Mapping[str, str | bytes]) -> None:
        for name, text in files.items():
            self._keep(f"{folder}/{name}", text)

    def keep_log(self, service: str, text: str) -> None:
        self._keep(f"services/{self._logs.claim(service, '.log')}", text)

    def adopt(self, other: Path) -> None:
        """Copy in what a shard's attempts and services wrote."""
        if (other / "attempts").is_dir():
            shutil.copytree(other / "attempts", self.path / "attempts", symlinks=True, dirs_exist_ok=True)
        for log in sorted((other / "services").rglob("*.log")):
            name = str(log.relative_to(other / "services").with_suffix(""))
            (copy := self.path / "services" / self._logs.claim(name, ".log")).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(log, copy, follow_symlinks=False)

    def append(self, case: CaseResult) -> None:
        self._log({"event": "case", **case_to_json(case)})

    def finish(self, run: Run) -> None:
        with self._events:
            write_file(self.path / REPORT, report_text(run))


def make_own_folder(root: Path) -> None:
    if not (ignore := root / OWN_FOLDER / ".gitignore").exists():
        write_file(ignore, "*\n")


def note_as_last(root: Path, folder: Path) -> None:
    """With `--out`, nothing else would tell where it is. A suite that is read-only does without."""
    with suppress(SetupError):
        make_own_folder(root)
        write_file(root / OWN_FOLDER / _LAST, os.path.relpath(folder.resolve(), root) + "\n")


def find_run(root: Path, name: str | None) -> Path:
    """A run's folder, by its path, its `report.json`, or its name among the suite's. The default is the last one."""
    runs = root / OWN_FOLDER / "runs"
    if name is None:
        if (last := root / OWN_FOLDER / _LAST).exists():
            return Path(os.path.normpath(root / read_text(last).removesuffix("\n")))
        own = [
            path
            for path in runs.glob(f"*/{_EVENTS}")
            if not path.parent.name.endswith((f"-{UPDATE_GOLDEN}", f"-{COMPARE}", f"-{MUTATE}", f"-{PERTURB}"))
        ]
        if not own:
            raise SetupError(f"there is no run in {runs}; name a run's folder")
        return max(own).parent
    return Path(name) if os.path.exists(name) or not os.path.isdir(runs / name) else runs / name


def earlier_runs(root: Path) -> list[Path]:
    """Its last one, wherever that is, and its own, the newest first. Those of `mutate` and `perturb` are left out."""
    own = (path.parent for path in (root / OWN_FOLDER / "runs").glob(f"*/{REPORT}"))
    folders = sorted((each for each in own if not each.name.endswith((f"-{MUTATE}", f"-{PERTURB}"))), reverse=True)
    last = [find_run(root, None)] if (root / OWN_FOLDER / _LAST).exists() else []
    return list(dict.fromkeys([*last, *folders]))


def make_room_for_sides(out: Path, sides: Sequence[str]) -> None:
    """Nothing but earlier runs of these `SIDES` may be there, since only they are replaced, and reports, which go."""
    with suppress(OSError):  # each run says what keeps it from being written
        if others := sorted(name for name in os.listdir(out) if name not in sides and not is_rendered(out / name)):
            raise SetupError(
                f"--out {out} contains {others[0]}, which would not be replaced; choose an empty or new folder"
            )
        for side in sides:
            _require_earlier_run(out / side)
        remove_rendered(out)


def _require_earlier_run(out: Path) -> None:
    names = {name for name in os.listdir(out) if not re.fullmatch(r"\.\w+\.draft", name)} if out.exists() else set()
    names = {name for name in names if not is_rendered(out / name)}
    if not names:
        return
    if names <= set(_ENTRIES) and _EVENTS in names:
        with open(out / _EVENTS, "rb") as events:
            start = events.read(len(_FIRST_EVENT))
        if start == _FIRST_EVENT or (names == {_EVENTS} and not start):  # a full disk leaves it empty
            return
    raise SetupError(f"--out {out} contains something other than an earlier run; choose an empty or new folder")


def _prune(runs: Path, layer: str) -> None:
    own = sorted(name for name in os.listdir(runs) if re.fullmatch(rf"\d{{8}}-\d{{6}}-\d{{6}}-{layer}", name))
    for name in own[:-KEPT_RUNS]:
        with suppress(OSError), open(runs / name / _EVENTS, "ab") as events:
            fcntl.flock(events, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(runs / name)


def read_run(folder: Path) -> Run:
    """The run in a folder, or in a report. One that was killed is rebuilt from its events, as incomplete."""
    path = folder if folder.is_file() else folder / REPORT if (folder / REPORT).exists() else folder / _EVENTS
    if not path.exists():
        raise SetupError(f"{folder} is not a run's folder: it has no {REPORT}")
    from test_agent.reporters.report_reader import parse_events, parse_report  # pydantic is slow to import

    parse = parse_events if path.name == _EVENTS else parse_report
    return parse(read_text(path, limits.REPORT_BYTES), path)
