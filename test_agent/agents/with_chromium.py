"""What the presets share whose agents start a Chromium of their own, and the way to start our launchers for them."""

import json
import os
from glob import escape, glob
from pathlib import Path
from typing import Any

from test_agent.agents import outside
from test_agent.agents.preset import AgentJob, Launch
from test_agent.agents.providers import address_of
from test_agent.core.errors import SetupError
from test_agent.core.settings import DUMMY_KEY, Settings
from test_agent.web import chromium
from test_agent.web.nss import why_not_trusted

LAUNCHERS = Path(__file__).with_name("launchers")
_ON_MACOS = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"


def find_chromium(settings: Settings) -> str:
    if found := chromium.named_or_on_path(settings) or (os.path.exists(_ON_MACOS) and _ON_MACOS):
        return found
    remedy = "install it, as with `apt-get install chromium`, or set chromium under [browser]"
    raise SetupError(f"the agent needs Chromium, which was not found; {remedy}")


def find_python(package: str, settings: Settings, remedy: str) -> Path:
    """That of a `.venv` which has the package, from the suite upwards, or else the one on PATH."""
    for folder in (settings.root, *settings.root.parents):
        if glob(f"{escape(str(folder))}/.venv/lib/python*/site-packages/{package}"):
            return folder / ".venv/bin/python"
    return outside.find_program("python3", settings, remedy, "the program")


def variables(job: AgentJob) -> dict[str, str]:
    """The agent has another HOME than the user who installed Playwright's browsers."""
    name, environ = "PLAYWRIGHT_BROWSERS_PATH", job.settings.environ
    return {name: environ.get(name) or chromium.playwrights_folder(environ)} | job.settings.browser.env


def chromium_flags(job: AgentJob) -> list[str]:
    """With our certificate, the proxy is all that it reaches, and checks the real sites."""
    flags = chromium.flags(job.settings)
    if job.web.certificate and why_not_trusted(job.settings.environ):
        flags.append("--ignore-certificate-errors")
    return flags if chromium.sandboxed() else [*flags, "--no-sandbox"]


def launcher(name: str, job: AgentJob, **options: Any) -> Launch:
    """A launcher takes its options as one argument in JSON, and the task on its standard input.

    It prints the answer, and a `$usage` line on its standard error.
    """
    model = job.model
    usual = {
        "provider": model.provider,
        "model": model.name,
        "base_url": address_of(model),
        "max_steps": job.max_steps or outside.MAX_STEPS,
    }
    env = outside.variables(job) | {outside.KEY_VARIABLE: model.key or DUMMY_KEY}
    return Launch([str(LAUNCHERS / name), json.dumps(usual | options)], env, task_on_stdin=True)


def browser_options(job: AgentJob) -> dict[str, Any]:
    """For a launcher that starts Chromium itself. The suite's `args` are further flags."""
    settings, (width, height) = job.settings, job.settings.browser.viewport
    flags = [*chromium_flags(job), *outside.filled(job, settings.agent.args)]
    return {"chromium": find_chromium(settings), "flags": flags, "viewport": {"width": width, "height": height}}
