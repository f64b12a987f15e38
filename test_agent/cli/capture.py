"""`capture`."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import click

from test_agent.api.suite import read_settings
from test_agent.cli.loop import run_loop
from test_agent.cli.options import checked_by, suite_option
from test_agent.core import values
from test_agent.core.credentials import variable_for
from test_agent.core.errors import Problem
from test_agent.core.text import count
from test_agent.recorder.draft import Draft
from test_agent.reporters.console import Console
from test_agent.tools.browser.capture import Capture
from test_agent.web.chromium import Chromium


@click.command()
@click.argument("url", callback=checked_by(values.url))
@suite_option
@click.option(
    "--name", callback=checked_by(values.name), metavar="NAME", help="Write drills/NAME.yaml. [default: from the URL]"
)
@click.pass_obj
def capture(console: Console, /, url: str, suite: Path, name: str | None) -> int:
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
                console.warn(Problem(f"the draft leaves out {what}, which no tool can repeat"))
            if draft.suite_path:
                console.say("WROTE", str(draft.suite_path.relative_to(settings.root)))
            todo = ["Add an assertion.", *(f"Set {variable_for(each)} to the password." for each in seen.passwords)]
            console.say(
                "WROTE", f"{draft.path.relative_to(settings.root)}, with {count(len(seen.calls), 'step')}", todo
            )
    return 0
