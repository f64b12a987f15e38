"""What `record` does with an attempt that has passed."""

from test_agent.attempt.context import AttemptContext
from test_agent.core.results import CheckResult
from test_agent.recorder.recording import save_recording
from test_agent.recorder.saved_drill import save_as_drill
from test_agent.runner.case import Case
from test_agent.runner.connections import Connections
from test_agent.runner.execution import Execution


async def keep(case: Case, execution: Execution, context: AttemptContext, connections: Connections) -> CheckResult:
    if case.drill_header:
        return await save_as_drill(case, execution, context)
    return save_recording(case, context, connections)
