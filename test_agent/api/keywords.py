"""Reading the keywords of `run` and `run_async`."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict

from test_agent.api.caller import LAYERS
from test_agent.api.options import MOST_REPEATS, MOST_RETRIES, RunOptions, read_shard
from test_agent.core import values
from test_agent.core.errors import UsageError, unknown
from test_agent.core.keys import Reader
from test_agent.core.runs import read_gate_rule

StrPath = str | os.PathLike[str]


class Keywords(TypedDict, total=False):
    """Most are flags of the command. None stands for one that is not given."""

    layer: Literal["all", "deterministic", "live"]
    paths: StrPath | Sequence[StrPath] | None
    k: str | Sequence[str] | None
    tags: str | Sequence[str] | None
    failed: bool
    shard: str | None
    target: str | None
    jobs: int | None
    timeout: float | None
    out: StrPath | None
    no_setup: bool
    fail_fast: bool
    retries: int | None
    repeat: int | None
    min_pass: int | None
    gate: str | None
    require_live: bool
    direct: bool
    triage: bool
    baseline: StrPath | None
    reports: Mapping[str, StrPath] | None
    env: Mapping[str, str] | None
    verbose: bool


class RunRequest(NamedTuple):
    """All that a program asked for. It is taken at the call, since the program may change its folder or variables."""

    suite: Path
    options: RunOptions
    environ: Mapping[str, str]
    reports: Mapping[str, Path] = {}
    verbose: bool = False
    mistake: str = ""  # in a keyword. The run is refused, and must still replace what an earlier one wrote.


def text_or_path(value: Any) -> str:
    if not isinstance(text := os.fspath(value) if isinstance(value, os.PathLike) else value, str) or "\0" in text:
        raise ValueError(f"must be a text or a path, not {type(value).__name__}")
    return text


def _path(value: Any) -> Path:
    return Path(text_or_path(value)).absolute()


def _filters(value: Any) -> tuple[str, ...]:
    """An empty list would select every case, though it is often a search that found none."""
    is_a_list = isinstance(value, Iterable) and not isinstance(value, str)
    if not (found := tuple(map(text_or_path, value if is_a_list else [value]))):
        raise ValueError("is empty; leave it out to select every case")
    return found


def _switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be True or False")
    return value


def _by_name(reader: Reader) -> Reader:
    def read(value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping) or not all(re.fullmatch("[^=\0]+", str(name)) for name in value):
            raise ValueError("must be a dict, with names as its keys")
        return {str(name): reader(item) for name, item in value.items()}

    return read


_READERS: dict[str, Reader] = {
    **dict.fromkeys(("failed", "no_setup", "fail_fast", "require_live", "direct", "triage", "verbose"), _switch),
    **dict.fromkeys(("paths", "k", "tags"), _filters),
    **dict.fromkeys(("jobs", "repeat", "min_pass"), values.whole(1, MOST_REPEATS)),
    **dict.fromkeys(("target", "baseline"), text_or_path),
    **dict.fromkeys(("suite", "out"), _path),
    "layer": values.one_of("layer", LAYERS),
    "shard": read_shard,
    "timeout": values.seconds,
    "retries": values.whole(0, MOST_RETRIES),
    "gate": lambda value: read_gate_rule(str(value)),
    "reports": _by_name(_path),
    "env": _by_name(text_or_path),
}


def read_keyword(name: str, value: object, reader: Reader | None = None) -> Any:
    try:
        return (reader or _READERS[name])(value)
    except ValueError as error:
        raise UsageError(f"{name} {error}") from None


def read_request(suite: StrPath, keywords: Mapping[str, Any]) -> RunRequest:
    __tracebackhide__ = True  # pytest would show `env`
    given, mistakes = {}, []
    for name, value in keywords.items():
        try:
            if name not in Keywords.__annotations__:
                raise UsageError(unknown("keyword", name, Keywords.__annotations__))
            if value is not None:
                given[name] = read_keyword(name, value)
        except UsageError as error:
            mistakes.append(str(error))
    environ, reports, verbose = given.pop("env", {}), given.pop("reports", {}), given.pop("verbose", False)
    options = RunOptions(texts=given.pop("k", ()), **given)
    folder = read_keyword("suite", suite)
    return RunRequest(folder, options, {**os.environ, **environ}, reports, verbose, "; ".join(mistakes))
