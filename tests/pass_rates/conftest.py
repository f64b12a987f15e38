from collections import Counter
from dataclasses import replace

import pytest

from bench.simulation import FAILED, PASSED
from test_agent.core.results import Cause, CheckResult

ENDINGS = {
    "P": PASSED,
    "F": FAILED,
    "E": CheckResult.error("agent", "could not be judged: the provider failed", cause=Cause.PROVIDER),
    "K": CheckResult.error("agent", "was refused its key", cause=Cause.KEY),
    "C": CheckResult.failed("ceiling", "used too many tokens", cause=Cause.CEILING),
    "U": CheckResult.failed("ceiling", "reported no usage"),
    "X": replace(CheckResult.failed("request", "sent what it must not"), forbidden=True),
}


@pytest.fixture
def acting():
    """An agent from a letter for each attempt, by a row's name or `TARGET NAME`. The last letter repeats."""

    def acting(scripts, others="P"):
        def agent(case):
            name = case.id.rpartition("/")[2]
            script = scripts.get(f"{case.target.name} {name}") or scripts.get(name, others)
            agent.order.append((case.target.name, name))
            made[case.target.name, name] += 1
            return ENDINGS[script[min(made[case.target.name, name], len(script)) - 1]]

        made, agent.order = Counter(), []
        return agent

    return acting
