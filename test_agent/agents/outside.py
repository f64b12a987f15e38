"""What the agents other than Lightpanda share: where they are found, their placeholders, and their proxy."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from test_agent.agents.preset import DIRECT, AgentJob
from test_agent.agents.providers import address_of
from test_agent.core import interpolation
from test_agent.core.errors import SetupError
from test_agent.core.settings import AgentSettings, Settings
from test_agent.web.route import WebRoute

MAX_STEPS = 15  # for a case that gives none, as with browser-use's task files
KEY_VARIABLE = "TEST_AGENT_KEY"  # for an agent that lets us say where its key is
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_TRUST_VARIABLES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def find_program(name: str, settings: Settings, remedy: str, what: str = "the agent") -> Path:
    """A path counts from the suite. A bare name is looked for as npm would, and then on PATH."""
    if "/" in name:
        found = shutil.which(settings.root / os.path.expanduser(name))
    else:
        folders = [str(folder / "node_modules/.bin") for folder in (settings.root, *settings.root.parents)]
        found = shutil.which(name, path=os.pathsep.join([*folders, settings.agent.env.get("PATH", os.defpath)]))
    if found is None:
        raise SetupError(f"{what} {name} is not installed, or is not executable; {remedy}")
    return Path(os.path.abspath(found))


def filled(job: AgentJob, texts: Sequence[str]) -> list[str]:
    values = {
        "task": job.task,
        "model": job.model.name,
        "provider": job.model.provider,
        "base_url": address_of(job.model),
        "key": job.model.key or "",
        "save": str(job.saved),
        "suite": str(job.settings.root),
        "artifacts": str(job.artifacts),
        "max_steps": str(job.max_steps or MAX_STEPS),
        "proxy": job.web.proxy or "",
    }
    return [interpolation.fill_setting(text, values) for text in texts]


def placeholders_used(agent: AgentSettings) -> set[str]:
    texts = (*agent.command, *agent.save_args, *agent.args, *agent.templates.values())
    return {name for text in texts for name in interpolation.names_in_setting(text)}


def variables(job: AgentJob) -> dict[str, str]:
    """The suite's own, and the usual ones for a proxy. Those would catch direct calls to the model too."""
    written = job.settings.agent.templates
    env = dict(zip(written, filled(job, list(written.values())), strict=True))
    web = job.web
    reads_no_https = web.no_proxy and not web.certificate  # ours then, and a provider is passed on unread
    if not web.proxy or (job.route == DIRECT and not reads_no_https):
        return env
    return env | proxy_variables(web)


def proxy_variables(web: WebRoute) -> dict[str, str]:
    env = dict.fromkeys(_PROXY_VARIABLES, web.proxy or "") | {"NODE_USE_ENV_PROXY": "1"}
    if web.no_proxy:
        env |= dict.fromkeys(("no_proxy", "NO_PROXY"), web.no_proxy)
    if web.certificate:
        env |= dict.fromkeys(_TRUST_VARIABLES, str(web.certificate))
    return env


def json_lines(stdout: str) -> Iterator[Any]:
    for line in stdout.split("\n"):
        with suppress(ValueError, RecursionError):
            yield json.loads(line)
