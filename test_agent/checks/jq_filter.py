"""jq invariants. Call `fault` through `isolated`: a filter can loop, and can read the environment."""

import json
import re
from pathlib import Path
from typing import Any

from test_agent.core.errors import SetupError

# jq's own `halt` ends quietly, which would hide every output that was still to come.
_PRELUDE = 'def halt: error("halt"); def halt_error: error; def halt_error($code): error; '


def _compile(program: str) -> Any:
    import jq

    return jq.compile(_PRELUDE + program)


def verify(program: str, path: Path) -> None:
    """Raise `SetupError` unless the filter compiles."""
    try:
        _compile(program)
    except ValueError as error:
        first = str(error).partition("\n")[0].removeprefix("jq: error: ")
        if "Top-level program not given" in first:
            raise SetupError("holds no jq filter", path) from None
        line = re.search(r" at <top-level>, line (\d+)", first)
        what = first[: line.start()] if line else first
        raise SetupError(f"does not compile: {what}", path, int(line[1]) if line else 1) from None


def fault(program: str, result: str) -> list[str] | None:
    """None if the filter yields `true`, at least once and every time. Otherwise what it did, and with what."""
    outputs = 0
    try:
        for output in _compile(program).input_text(result):
            outputs += 1
            if output is not True:
                return [f"output {outputs} is not true", json.dumps(output, ensure_ascii=False)]
    except ValueError as error:
        return ["the filter raised an error", str(error)]
    return None if outputs else ["the filter gave no output", ""]
