"""`capture` and `instructions`."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import click

from test_agent.cli.options import checked_by, choose_cases, read_settings, suite_option
from test_agent.core import values
from test_agent.core.errors import Problem, SetupError, unknown
from test_agent.core.text import count
from test_agent.reporters.console import Console


@click.command()
@click.argument("url", callback=checked_by(values.url))
@suite_option
@click.option(
    "--name", callback=checked_by(values.name), metavar="NAME", help="Write drills/NAME.yaml. [default: from the URL]"
)
@click.pass_obj
def capture(console: Console, /, url: str, suite: Path, name: str | None) -> int:
    """Open a browser, and write what you do there as a draft drill."""
    from test_agent.cli.loop import run_loop
    from test_agent.core.credentials import variable_for
    from test_agent.formats.drill.drafting import Draft
    from test_agent.tools.browser.capture import Capture
    from test_agent.web.chromium import Chromium

    async def watch() -> None:
        chromium = Chromium(settings, headless=False)
        try:
            browser = await chromium.browser()
            console.note("Capturing. Close the window, or press Ctrl-C, to write the draft.")
            await seen.watch(browser, url)
        finally:
            await chromium.close()

    settings = read_settings(console, suite, [url])
    words = re.findall("[A-Za-z0-9]+", urlsplit(url).path)[:4]
    draft, seen = Draft(settings, name or "-".join(["captured", *words])[:60], url), Capture()
    try:
        run_loop(watch())
    finally:
        if seen.calls:
            draft.write(seen.calls, seen.passwords)
            for what in dict.fromkeys(seen.left_out):
                console.warn(Problem(f"the draft lacks {what}, which no tool can do"))
            if draft.suite_path:
                console.say("WROTE", str(draft.suite_path.relative_to(settings.root)))
            todo = ["Add an assertion.", *(f"Set {variable_for(each)} to the password." for each in seen.passwords)]
            console.say(
                "WROTE", f"{draft.path.relative_to(settings.root)}, with {count(len(seen.calls), 'step')}", todo
            )
    return 0


@click.command()
@click.argument("name", metavar="SUITE")
@suite_option
@click.pass_obj
def instructions(console: Console, /, name: str, suite: Path) -> int:
    """Print how a drill suite's stack is prepared, for a person or an agent."""
    from test_agent.formats import drill
    from test_agent.formats.drill.instructions import instructions_for

    settings, cases = choose_cases(console, suite, ((), (), ()))
    suites = {
        case.spec.suite.path: case.spec.suite for case in cases if case.kind is drill.KIND and not case.spec.origin
    }.values()
    paths = ((settings.root / name).resolve(), Path(name).resolve())
    found = [each for each in suites if each.name == name or each.path.resolve() in paths]
    found = found or [each for each in suites if name in (each.path.stem, each.description)]
    if len(found) != 1:
        names = [each.name for each in found or suites]
        raise SetupError(f"{name} may be {' or '.join(names)}" if found else unknown("drill suite", name, names))
    for line in instructions_for(found[0]):
        console.say("", line)
    return 0
