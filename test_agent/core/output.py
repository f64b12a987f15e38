"""What a tool, a script or an agent gave, as assertions read it."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from test_agent.core import exact_json
from test_agent.core.text import quoted


class JsonResult(NamedTuple):
    value: Any
    text: str


class Unread(NamedTuple):
    """Why an output's text may lack something that its source has. That a text is absent from it proves nothing."""

    why: str  # follows "the output"
    cut: bool = False  # a limit has cut it, so that it is no whole value either
    trusted_for: str | None = None  # a charset. Text that this can spell would have been read right.
    rest: str | None = None  # as JSON, the part of the result that is beyond doubt

    def may_hide(self, text: str) -> bool:
        return not self.trusted_for or text.encode(self.trusted_for, "replace").decode(self.trusted_for) != text


def misread(text: str) -> Unread | None:
    """For a decoded text that shows the marks of other bytes than its charset has."""
    if re.search("(?s)[\0-\6].[\0-\6].[\0-\6]", text):
        return Unread("looks like UTF-16 or binary data")
    if re.search("[\ufffd\x80-\x84\x86-\x9a]", text):
        return Unread("has bytes that could not be decoded", trusted_for="ascii")
    return None


class Output(NamedTuple):
    text: str
    details: Mapping[str, Any] = {}  # `$step` to a jq filter
    code: int | None = None  # an exit code or an HTTP status
    trouble: str | None = None  # what is wrong with that code
    payload: str | None = None  # the part of the text that may be JSON, if not all
    also_spelt: str | None = None  # the same in other words, which an expected text may be in
    beside: str = ""  # text that it stands for without showing it, such as that of a BLOB
    unread: Unread | None = None
    image: bytes | None = None
    private: bool = False  # the image shows a secret
    part: str | None = None  # of a snapshot: the selector that it keeps to, or "" for the whole page
    data: JsonResult | None = None  # the result of a script or a probe, which is known to be JSON
    of_the_browser: bool = False  # so that an exit code of 0 means that the step succeeded
    notes: tuple[str, ...] = ()  # about the step, for its report

    @classmethod
    def of(cls, value: Any, **fields: Any) -> Self:
        """For JSON, where the spaces are no part of what is meant."""
        text, compact = (json.dumps(value, ensure_ascii=False, separators=s, default=str) for s in (None, (",", ":")))
        return cls(text, also_spelt=compact, **fields)

    @property
    def cut(self) -> Unread | None:
        return self.unread if self.unread and self.unread.cut else None

    @property
    def result(self) -> str:
        """As JSON: the output if it is that, and otherwise the output as one string."""
        if self.data:
            return self.data.text
        text = self.text if self.payload is None else self.payload
        try:
            exact_json.loads(text)
        except exact_json.JsonError:
            return json.dumps(text.removesuffix("\n"))
        return text

    @property
    def value(self) -> Any:
        """The result, parsed."""
        return self.data.value if self.data else exact_json.loads(self.result)

    @property
    def shown(self) -> str:
        """As evidence."""
        return quoted(self.text) or "It is empty."
