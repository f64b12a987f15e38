"""How long a provider asks its callers to wait."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

_NUMBER = r"\d{1,9}(?:\.\d+)?"


def retry_after(headers: Mapping[str, str], body: str) -> float | None:
    """In seconds: from `Retry-After`, from OpenAI's and Azure's finer header, or from Gemini's `retryDelay`."""
    for name, in_a_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(_NUMBER, value := headers.get(name, "").strip()):
            return float(value) / in_a_second
    with suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
    # A router that passes Gemini's error on has it as JSON within a string.
    found = re.search(rf'retryDelay\\*":\s*\\*"({_NUMBER})s', body)
    return float(found[1]) if found else None
