"""Reading usage and provider errors from Lightpanda's standard error, which also echoes pages."""

import json
import re
from collections.abc import Iterable, Iterator

from test_agent.core.spending import Tokens
from test_agent.core.text import plain
from test_agent.gateway.ceiling import Usage
from test_agent.web.request_log import Miss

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
    tokens = max(total, read + output + completion)
    return Usage(tokens, lines[-1].strip(), Tokens(read, tokens - read, cached, 0, created) if read else None)


def provider_error(stderr: str) -> str | None:
    """What the provider said, if that is why an agent that failed gave up.

    A page can print the same lines, but not as the agent's last word, which it writes in red.
    """
    if re.match(r"\s*Model '.*' is not available for ", stderr):
        return stderr
    echoes_pages = re.search(_TOOL_ECHO, stderr) is not None
    before, found, after = f"\n{stderr}".rpartition(_OWN_ERROR if echoes_pages or _OWN_ERROR in stderr else "\nError: ")
    said = re.sub(r"(?m)^\$usage .*\n?", "", plain(after))
    if not found or re.search(_TOOL_ECHO, said):
        return None
    if said.startswith("Request failed: "):
        return said
    # A save also fails when the model's text is no good. Only the provider's fault is logged, under its own name.
    if (name := re.match(r"save failed: (\w+)\s*$", said)) and before.rstrip().endswith(f'error" err={name[1]}'):
        return "\n".join([*re.findall(r"(?m)^error: \w+ API error \(HTTP .*", before)[-1:], said])
    return None


def failed_pages(trace: Iterable[str]) -> Iterator[Miss]:
    """The pages in a `--trace` file that came with an error status, from whichever server."""
    for line in trace:
        if re.search(r'"httpStatus":[45]', line):
            try:
                page = json.loads(line)["page"]
                yield Miss(page["url"], page["httpStatus"], is_page=True)
            except (ValueError, KeyError):
                continue  # the last line of a replay that was killed
