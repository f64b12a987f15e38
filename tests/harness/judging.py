"""Judging an output in-process, with no case around it."""

import asyncio
from pathlib import Path
from types import SimpleNamespace

from test_agent.assertions.evaluation import evaluate
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.registry import implied
from test_agent.core.output import Output
from test_agent.core.redaction import Secrets


def judge_text(text, name, expected, *, secrets=None, unread=None, **options):
    """With an assertion that needs nothing of its attempt but the secrets and the time limit."""
    outcome = Outcome(
        context=SimpleNamespace(secrets=secrets or Secrets(), timeout=60), output=Output(text, unread=unread)
    )
    return asyncio.run(evaluate(implied(name, expected, Path("case"), **options), outcome))
