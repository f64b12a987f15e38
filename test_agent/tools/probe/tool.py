"""`run_playwright_code`."""

import json

from test_agent.core import values
from test_agent.core.errors import SetupError
from test_agent.core.output import Output, Unread
from test_agent.tools import arguments
from test_agent.tools.errors import ToolFailed
from test_agent.tools.probe import code
from test_agent.tools.probe.execution import LAST_WORDS_SECONDS, START_SECONDS, Probe, ProbeContext, run_probe
from test_agent.tools.probe.result import CUT_STREAM
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import Args, Tool

NAME = "run_playwright_code"
_OVERHEAD = START_SECONDS + LAST_WORDS_SECONDS + 5
_DESCRIPTION = """\
Run one TypeScript test for @playwright/test that fetches data and prints it with console.log(JSON.stringify(…)). \
`ok` says that it ran and that the data is good. Class A uses `request`, class B uses `page`, and class C is another \
source for the same data. After a failure, try another class, never the same code. Two failures end it: report the \
partial data and the gap. A setup_error ends it at once. Never try to get past a CAPTCHA. Use expect() only for what \
must be true of any good result."""


async def _run(session: ToolSession, args: Args) -> Output:
    context, tries, seconds = (
        session.context,
        session.probes,
        args.get("timeout") or max(1.0, session.seconds - _OVERHEAD),
    )
    if session.options.by_a_model and tries.setup_error:
        raise ToolFailed(f"it is refused, since no code can run after a setup error: {tries.setup_error}")
    if session.options.by_a_model and args["code"].split() in tries.failed:
        raise ToolFailed("it is refused, since this very code has failed already; try another class")
    if "save_as" in args:
        try:
            code.keep(args["code"], args["save_as"], context.settings.root, context.secrets)
        except SetupError as error:
            raise ToolFailed(error.problems[0].shown(context.settings.root)) from None
    probe_context = ProbeContext(
        context.settings,
        context.web,
        context.secrets,
        session.context.app.environment,
        context.path,
        session.context.app.base_url,
    )
    failures = len(tries.failed)
    result = await run_probe(Probe(args["code"], seconds), probe_context)
    if result.setup_error:
        tries.setup_error = result.as_error().problems[0].what
        if not session.options.by_a_model:
            raise result.as_error()
    if result.unjudged and not session.options.by_a_model:
        raise SetupError(result.unjudged)
    tries.failed = [*tries.failed, args["code"].split()] if not result.ok else tries.failed
    details = {"data": json.loads(result.data.text) if result.data else None}
    trouble = None
    if why := tries.setup_error or result.why_not_ok:
        trouble = f"the probe cannot run: {why}" if result.setup_error else f"the probe {why}"
    if result.printed and not session.options.by_a_model:  # a drill compares it, and may keep it as a golden
        result = result._replace(stdout=result.printed)
    shown = result.as_json(code.class_of(args["code"]), failures)
    output = Output.of(shown, details=details, code=int(not result.ok), trouble=trouble, beside=result.unmasked)
    if result.is_cut:
        return output._replace(unread=Unread(CUT_STREAM, rest=json.dumps(shown | {"stdout": True, "stderr": True})))
    return output


TOOLS = (
    Tool(
        NAME,
        _DESCRIPTION,
        arguments.record(
            code=arguments.text("The whole test.", "js", required=True)._replace(reader=code.with_a_test),
            save_as=arguments.text("Also keep it as tests/NAME.spec.ts.")._replace(reader=code.base_name),
            timeout=arguments.seconds("From 1 to 600 seconds.")._replace(reader=values.spelt(code.timeout)),
        ),
        _run,
        time_limit=lambda args, usual: (args.get("timeout") or usual) + _OVERHEAD,
        has_code=True,
        runs_a_program=True,
    ),
)
