"""Reading usage and provider errors from Lightpanda's standard error, which also echoes pages."""

import json
import re

from test_agent.checks.ceiling import Usage
from test_agent.core.text import plain
from test_agent.sites.misses import Miss

_API_ERROR = r'^\$time=\d+ \$scope=app \$level=error \$msg="AI [^"\n]*error".*\n'
_OWN_ERROR = "\x1b[1m\x1b[31mError: "
_TOOL_ECHO = r"\[(?:tool|result): \w+\]"


def read_usage(stderr: str) -> Usage | None:
    """The last `$usage` line. The agent prints its own as it exits, after anything that a page said."""
    lines = re.findall(r"(?m)^\$usage(?: .*)?$", plain(stderr))
    if not lines or not re.fullmatch(r"\$usage(?: +\w+=\S+)+ *", lines[-1]):
        return None
    fields = dict(re.findall(r"(\w+)=(\S+)", lines[-1]))
    names = ("total", "input", "output", "prompt", "completion", "cached", "cache_creation")
    if not all(re.fullmatch("[0-9]{1,30}", fields.get(name, "0")) for name in names):
        return None
    total, given, output, prompt, completion, cached, created = (int(fields.get(name, 0)) for name in names)
    # `input` includes cached tokens. The older `prompt` does not, and nor does `total` for Anthropic.
    read = max(given, cached + created) if "input" in fields else prompt + cached + created
    return Usage(max(total, read + output + completion), lines[-1].strip())


def provider_error(stderr: str) -> str | None:
    """What the provider said, if that is why an agent that failed gave up.

    A page can print the same lines, but not as the agent's last word: any later tool call or error rules them out.
    """
    if re.match(r"\s*Model '.*' is not available for ", stderr):
        return stderr
    logged = list(re.finditer(_API_ERROR, stderr, re.MULTILINE))
    if not logged:
        return None
    before, after = stderr[: logged[-1].start()], stderr[logged[-1].end() :]
    said = plain(after)
    if not said.startswith("Error: ") or _OWN_ERROR in after[1:] or re.search(_TOOL_ECHO, said):
        return None
    said = re.sub(r"(?m)^\$usage .*\n?", "", said)
    # For a failed save, the provider's words stand only in the line before.
    details = re.findall(r"(?m)^error: \w+ API error \(HTTP .*", before)
    return f"{details[-1]}\n{said}" if details and "HTTP" not in said else said


def failed_pages(trace: str) -> list[Miss]:
    """The pages in a `--trace` file that came with an error status, from whichever server."""
    found = []
    for line in trace.split("\n"):
        if re.search(r'"httpStatus":[45]', line):
            try:
                page = json.loads(line)["page"]
                found.append(Miss(page["url"], page["httpStatus"], is_page=True))
            except (ValueError, KeyError):
                continue  # the last line of a replay that was killed
    return found
