"""Lightpanda: the default agent, and the engine of every replay."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from test_agent.agents import lightpanda_log
from test_agent.agents.agent import environment
from test_agent.agents.binary import REMEDY, Binary, locate
from test_agent.agents.preset import DIRECT, AgentJob, AgentOutput, Launch, Preset
from test_agent.agents.providers import PROVIDERS
from test_agent.core import process
from test_agent.core.files import read_bytes, read_text, write_file
from test_agent.core.hosts import LOOPBACK
from test_agent.core.scratch import scratch_folder
from test_agent.core.settings import Settings
from test_agent.gateway.versions import with_version
from test_agent.web.request_log import RequestLog
from test_agent.web.route import WebRoute

if TYPE_CHECKING:
    from test_agent.gateway.tool_calls import ToolUse

# Loading the system's certificates is half of a short replay. This store loads at once and trusts nobody.
_NO_TRUST = Path(__file__).with_name("trust-nobody.pem")
_GIVE_A_PAGES_TEXT = ("evaluate", "markdown")  # which may itself start with "Error: "


def launch(job: AgentJob) -> Launch:
    provider, model, base_url, key, _ = job.model
    if provider == "anthropic" and base_url and job.route != DIRECT:
        base_url = with_version(base_url, "/v1")  # older builds add none
    flags = ["--provider", provider, "--model", model, *(["--base-url", base_url] if base_url else [])]
    # It wants a key even for a local server that doesn't.
    env = dict.fromkeys(PROVIDERS[provider].keys, key or "none")
    if provider == "openai_compatible" and base_url:
        env["OPENAI_BASE_URL"] = base_url
    flags += ["--task", job.task, *(["--save", str(job.saved)] if job.saves else [])]
    args = ["agent", *flags, *_with_web(job.settings, job.web, job.binary)]
    return Launch(args, env | _variables(job.settings, job.web, job.home))


def read(job: AgentJob, finished: process.ProcessResult) -> AgentOutput:
    ended_by_itself = finished.timed_out_after is None and not finished.flooded
    gave_up = ended_by_itself and (finished.code > 0 or (job.saves and not job.saved.is_file()))
    error = lightpanda_log.provider_error(finished.stderr) if gave_up else None
    return AgentOutput(finished.stdout, lightpanda_log.read_usage(finished.stderr), error)


def call_failed(use: "ToolUse", _: str) -> bool | None:
    """These are the results that it marks as errors where the wire format lets it. A 404 is none."""
    if use.result is None:
        return None
    named = r"[A-Z]\w+(?::|$)" if use.call.tool in _GIVE_A_PAGES_TEXT else ""
    return re.match(rf"Error: {named}|; exception: |navigation failed", use.result.text) is not None


async def replay(
    binary: Binary, settings: Settings, script: Path | str, web: WebRoute, request_log: RequestLog, timeout: float
) -> process.ProcessResult:
    """Run a suite's script, or the text of another. It never gets a key."""
    code = script if isinstance(script, str) else read_text(script)
    # The fixture server reports its own 404s. A trace, which costs 7% more time, tells of other servers'.
    foreign = isinstance(script, str) or re.search(rf"://(?!{LOOPBACK}:{settings.port}\b)", code)
    traces = binary.is_recent and (foreign or settings.services) and "--trace" not in settings.agent.lightpanda_args
    trusts_nobody = binary.is_recent and isinstance(script, Path) and not web.certificate and "https:" not in code
    with scratch_folder() as scratch:
        # Lightpanda reads UTF-8 alone.
        if isinstance(script, str) or read_bytes(script) != code.encode():
            script = scratch / (script.name if isinstance(script, Path) else "saved.js")
            write_file(script, code)
        trace = scratch / "trace.jsonl"
        flags = [
            *(["--trace", str(trace)] if traces else []),
            *(["--ca-cert", str(_NO_TRUST)] if trusts_nobody else []),
        ]
        command = [str(binary.path), "agent", str(script), *flags, *_with_web(settings, web, binary)]
        env = environment(PRESET, settings, scratch) | _variables(settings, web, scratch)
        finished = await process.run(command, cwd=scratch, env=env, timeout=timeout, pids=request_log.pids)
        if trace.exists():
            with open(trace, encoding="utf-8", errors="replace") as lines:
                for miss in lightpanda_log.failed_pages(lines):
                    request_log.add(miss)
    return finished


def _with_web(settings: Settings, web: WebRoute, binary: Binary) -> list[str]:
    """The user's arguments, and ours for the proxy. The last proxy named wins."""
    args = settings.agent.lightpanda_args
    proxy = ["--http-proxy", web.proxy] if web.proxy else []
    if web.no_proxy and binary.is_recent:  # the app is behind our proxy too, and its WebSockets fail at an HTTP one
        proxy = [each.replace("http://", "socks5h://") for each in proxy]
    if web.certificate is None:
        return [*args, *proxy] if web.with_loopback else [*proxy, *args]
    # A build that may lack --ca-cert checks nothing. Our proxy is all that it reaches, and checks the real sites.
    trust = ["--ca-cert", str(web.certificate)] if binary.is_recent else ["--insecure-disable-tls-host-verification"]
    return [*args, *proxy, *trust]


def _variables(settings: Settings, web: WebRoute, home: Path) -> dict[str, str]:
    data = {"XDG_DATA_HOME": settings.agent.env.get("XDG_DATA_HOME", str(home))}
    return data | (dict.fromkeys(("no_proxy", "NO_PROXY"), "") if web.with_loopback else {})


PRESET = Preset(
    "Lightpanda",
    REMEDY,
    lambda settings: locate(settings.agent.binary, settings.root, settings.environ.get("PATH")),
    lambda _: ["version"],
    {"LIGHTPANDA_DISABLE_TELEMETRY": "true"},
    launch,
    read,
    can_save=lambda _: True,
    # With Gemini or Anthropic it asks the real host for a model list, whatever the base URL is.
    offline_provider="openai_compatible",
    version_seconds=5.0,
    keeps_to_the_proxy=True,
    call_failed=call_failed,
)
