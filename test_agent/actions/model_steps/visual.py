"""A step's visual question, put to a model that sees the page."""

import re

from test_agent.core.results import Cause, CheckResult
from test_agent.core.text import quoted
from test_agent.llm.clients import NoAnswer
from test_agent.llm.judge import shows
from test_agent.tools.evidence import Evidence
from test_agent.tools.page.inspection import screenshot
from test_agent.tools.session import ToolSession


def asks_for_a_look(step: str) -> bool:
    return re.search(r"(?i)\bvisual(ly)? (check|assert|question|confirm)|\bscreenshot\b", step) is not None


async def look(question: str, session: ToolSession, evidence: Evidence, name: str) -> CheckResult:
    """The picture is kept under this name. A pass has the answer as its evidence. Raises `ToolFailed`."""
    context = session.context
    shot = await session.within(30, lambda: screenshot(session, {}))
    if shot.private:
        return CheckResult.error("step", "the page shows a secret, which no vision model may see")
    evidence.keep_image(name, shot)
    try:
        holds, answer = await shows(context.model_access.vision_model, context.secrets.redact(question), shot.image)
    except NoAnswer as error:
        what = "the vision model gave no clear answer"
        return CheckResult.error("step", what, quoted(str(error)), cause=Cause.PROVIDER)
    if holds:
        return CheckResult.passed("step", answer)
    return CheckResult.failed("step", "the vision model says no", quoted(question), quoted(answer), cause=Cause.SITE)
