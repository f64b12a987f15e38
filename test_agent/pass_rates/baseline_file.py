"""`baselines/pass-rates/TARGET.json`: how often each live case passed, as the user accepted it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from test_agent.core import exact_json, values
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.files import read_text, write_file
from test_agent.core.keys import Key
from test_agent.core.rates import AcceptedRate
from test_agent.core.values import Document

FORMAT = 1
FOLDER = "baselines/pass-rates"
_MOST_RUNS = 1_000_000

_KEYS = {
    "format": Key("integer", "The version of this format.", required=True),
    "cases": Key("object", "By a case's id, or by its identity if it has one.", required=True),
}
_CASE_KEYS = {
    "passed": Key("integer", "How many of its runs passed.", values.whole(0, _MOST_RUNS), required=True),
    "runs": Key("integer", "How many were judged.", values.whole(1, _MOST_RUNS), required=True),
    "fingerprint": Key("string", "A digest of its task and assertions.", values.text, required=True),
    "until": Key("string", "When the last of those runs started.", values.text, required=True),
    "model": Key("string", "The model that was asked, if any.", values.text),
}


def baseline_path(root: Path, target: str) -> Path:
    return root / FOLDER / f"{target}.json"


def read_baseline(path: Path) -> dict[str, AcceptedRate]:
    """It is empty if there is no such file. Raises `SetupError`, with all that is wrong in it."""
    if not os.path.lexists(path):
        return {}
    text, diagnostics = read_text(path), Diagnostics()
    raw, document = (
        exact_json.parse_file(text, path, exact=False),
        Document(path, exact_json.line_finder(text), diagnostics),
    )
    if not isinstance(raw, dict) or type(raw.get("format")) is not int or raw["format"] < 1:
        raise SetupError("is not a baseline of pass rates: it has no whole number as its format", path)
    if raw["format"] > FORMAT:
        what = f"has format {raw['format']}, and this test-agent reads {FORMAT}; upgrade it"
        raise SetupError(what, path, document.line_of(("format",)))
    if not isinstance(cases := document.table(raw, (), _KEYS)["cases"], dict):
        raise SetupError("needs `cases`, an object with an entry for each case", path)
    rates = {name: rate for name, entry in cases.items() if (rate := _rate(entry, name, document))}
    diagnostics.raise_errors()
    return rates


def _rate(entry: Any, name: str, document: Document) -> AcceptedRate | None:
    keys, errors = ("cases", name), len(document.diagnostics.errors)
    table = document.table(entry, keys, _CASE_KEYS)
    if len(document.diagnostics.errors) > errors:
        return None
    if lacking := [key for key, declared in _CASE_KEYS.items() if declared.required and key not in table]:
        document.error(f"the entry of {name} lacks {', '.join(lacking)}", keys)
    elif table["passed"] > table["runs"]:
        document.error(f"{name} cannot have passed {table['passed']} of {table['runs']} runs", keys)
    else:
        return AcceptedRate(**table)
    return None


def write_baseline(path: Path, rates: Mapping[str, AcceptedRate]) -> None:
    """A line for each case, in order, for short diffs."""
    entries = {
        name: {key: value for key, value in rate._asdict().items() if value is not None} for name, rate in rates.items()
    }
    rows = (f"    {_json(name)}: {_json(entries[name])}" for name in sorted(entries))
    lines = ["{", f'  "format": {FORMAT},', '  "cases": {', ",\n".join(rows), "  }", "}", ""]
    write_file(path, "\n".join(lines), durable=True)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
