"""One assertion of a case: what is expected, and of what."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from test_agent.core.keys import Table


class Source(StrEnum):
    """What an assertion looks at."""

    OUTPUT = "output"
    EXIT_CODE = "exit_code"
    SNAPSHOT = "snapshot"  # the page, as text
    SCREENSHOT = "screenshot"
    PAGE = "page"
    APP = "app"  # its responses to steps
    DATABASE = "database"
    REQUESTS = "requests"  # the request log
    MODEL_CALLS = "model_calls"
    GROUNDS = "grounds"  # what the output was made from
    PROBE = "probe"


# What a case must have for each, as an error words it.
LACKING = dict.fromkeys(Source, "the steps of a drill or a scenario") | {
    Source.REQUESTS: "an agent, a script or steps",
    Source.MODEL_CALLS: "a model that calls tools",
    Source.GROUNDS: "an agent's answer or a script's result",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class AssertionSpec:
    type: str
    value: Any  # what it expects, with its placeholders: a text, or what its type's `value_reader` gave
    source: Source
    options: Table  # the further keys that its type declares
    defined_in: Path
    line: int = 1
    language: str = "text"  # of each text in `value`
    written: Mapping[str, Any] | None = None  # in the long spelling. None: its case's format implies it.
    sample: Any = ""  # `value`, with 0 for each placeholder that is not known before the run
    on_fail: str | None = None
    is_checked_before: bool = False  # the action, since it proves nothing if it holds already
    ends_a_line: bool = False  # `expected` stood before a line break, which the end of the output meets too
    file: str | None = None  # its golden, baseline or schema, within the suite
    path: Path | None = None  # that file on the disk
    names_its_file: bool = False  # else the names of its case and its step do
    schemas: Mapping[str, str] | None = None  # the text of its schema and of those that it refers to, by path

    @property
    def expected(self) -> str:
        """Its value as text. Structured data is one line of JSON."""
        return self.value if isinstance(self.value, str) else json.dumps(self.value, ensure_ascii=False)

    @property
    def is_implied(self) -> bool:
        return self.written is None

    @property
    def paths(self) -> list[Path]:
        """Of all the files that it needs."""
        return [self.path, *map(Path, self.schemas or ())] if self.path else []

    @property
    def reads_the_page(self) -> bool:
        return self.source in (Source.SNAPSHOT, Source.SCREENSHOT, Source.PAGE)

    @property
    def asks_for_success(self) -> bool:
        return self.type == "exit_code" and self.expected.strip() == "0"

    @property
    def is_about_the_code(self) -> bool:
        """The exit code or the HTTP status."""
        in_jq = self.type == "jq" and re.search(r"\$step\s*\.(status|exit)_code\b", self.expected)
        return self.source is Source.EXIT_CODE or bool(in_jq)
