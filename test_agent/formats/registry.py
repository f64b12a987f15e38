"""Every kind of case."""

from typing import Any

from test_agent.formats import drill, probe, qa, replay, scenario, scrape
from test_agent.formats.kind import Kind

KINDS: tuple[Kind[Any], ...] = (replay.KIND, qa.KIND, scrape.KIND, drill.KIND, scenario.KIND, probe.KIND)
