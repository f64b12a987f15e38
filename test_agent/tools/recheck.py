"""`check_result`: further assertions on the last result, with no second call."""

from test_agent.core.output import Output, Unread
from test_agent.tools import arguments
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import Args, Tool

CHECK_RESULT = "check_result"
NO_OUTPUT = Output("", unread=Unread("is missing, since no call gave any output", cut=True))


async def _last(session: ToolSession, _: Args) -> Output:
    return (session.last_output or NO_OUTPUT)._replace(notes=())


TOOLS = (
    Tool(
        CHECK_RESULT,
        "Apply another expect or save to the last call's result. The call is not made again.",
        arguments.record(),
        _last,
        has_code=True,
    ),
)
