"""jq invariants. Call `fault` and `extract` through `isolated`: a filter can loop, and can read the environment."""

import json
import re
from itertools import islice
from pathlib import Path
from typing import Any

from test_agent.core import limits
from test_agent.core.errors import SetupError

# jq's own `halt` ends quietly, which would hide every output that was still to come.
_PRELUDE = 'def halt: error("halt"); def halt_error: error; def halt_error($code): error; '


def _compile(program: str, variables: dict[str, Any] | None) -> Any:
    import jq

    return jq.compile(_PRELUDE + program, args=variables)


def verify(program: str, path: Path, first_line: int = 1, variables: dict[str, Any] | None = None) -> None:
    """Raise `SetupError` unless the filter compiles."""
    if len(program.encode(errors="replace")) > limits.JQ_BYTES:
        raise SetupError(f"the jq filter is longer than the limit of {limits.JQ_BYTES:,} bytes", path, first_line)
    try:
        _compile(program, variables)
    except ValueError as error:
        first = str(error).partition("\n")[0].removeprefix("jq: error: ")
        if "Top-level program not given" in first:
            raise SetupError("contains no jq filter", path, first_line) from None
        line = re.search(r" at <top-level>, line (\d+)", first)
        what = first[: line.start()] if line else first
        raise SetupError(f"does not compile: {what}", path, first_line + (int(line[1]) - 1 if line else 0)) from None


def fault(program: str, result: str, variables: dict[str, Any] | None = None) -> list[str] | None:
    """None if the filter yields `true`, at least once and every time. Otherwise what it did, and with what."""
    outputs = 0
    try:
        for output in _compile(program, variables).input_text(result):
            outputs += 1
            if output is not True:
                return [f"output {outputs} is not true", json.dumps(output, ensure_ascii=False)]
    except ValueError as error:
        return ["the filter raised an error", str(error)]
    return None if outputs else ["the filter gave no output", ""]


def extract(program: str, result: str, variables: dict[str, Any]) -> tuple[str | None, str]:
    """The filter's one output as text, or None and why there is none. Within jq, a large integer stays exact."""
    try:
        outputs = list(islice(_compile(f"({program}\n) | values | tostring", variables).input_text(result), 2))
    except ValueError as error:
        return None, f"raised an error: {error}"
    return (outputs[0], "") if len(outputs) == 1 else (None, "gave more than one value" if outputs else "gave no value")
