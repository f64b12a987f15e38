"""One assertion of a case: what is expected, and of what."""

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
    APP = "app"
    PROBE = "probe"


@dataclass(frozen=True, eq=False, kw_only=True)
class AssertionSpec:
    type: str
    expected: str  # with its placeholders
    source: Source
    options: Table  # the further keys that its type declares
    defined_in: Path
    line: int = 1
    language: str = "text"  # of `expected`
    written: Mapping[str, Any] | None = None  # in the long spelling. None: its case's format implies it.
    sample: str = ""  # `expected`, with 0 for each value that is not known before the run
    on_fail: str | None = None
    ends_a_line: bool = False  # `expected` stood before a line break, which the end of the output meets too
    file: str | None = None  # its golden, baseline or schema, within the suite
    path: Path | None = None  # that file on the disk
    names_its_file: bool = False  # else the names of its case and its step do
    schemas: Mapping[str, str] | None = None  # the text of its schema and of those that it refers to, by path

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
    def is_about_the_code(self) -> bool:
        """The exit code or the HTTP status."""
        in_jq = self.type == "jq" and re.search(r"\$step\s*\.(status|exit)_code\b", self.expected)
        return self.source is Source.EXIT_CODE or bool(in_jq)
