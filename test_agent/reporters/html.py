"""A run as one page that loads nothing from outside. The template escapes every value."""

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2

from test_agent.core.results import PastRun, Run, Verdict
from test_agent.core.spending import Spent, dollars
from test_agent.core.text import count, plain, shared_start
from test_agent.reporters import phrases
from test_agent.reporters.shared_differences import shared_differences

_PAGE = Path(__file__).with_name("page")


def render(run: Run) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.globals |= {"phrases": phrases, "count": count, "dollars": dollars, "nothing": Spent()}
    environment.globals |= {"marked": _marked, "shared_differences": shared_differences, "percent": _percent}
    script = (_PAGE / "filters.js").read_text()
    return environment.get_template("report.html").render(
        run=run,
        verdicts=sorted(Verdict, key=lambda verdict: verdict.rank),
        trend=[*run.trend, PastRun(run.started, *run.tally[:2], run.spent)],
        style=(_PAGE / "style.css").read_text(),
        script=script,
        # The page's policy lets this one script run, and nothing load.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _printable(value: Any) -> Any:
    return plain(value) if type(value) is str else value


def _percent(part: float, whole: float) -> str:
    return f"{min(100.0, max(0.0, 100 * part / whole)) if whole else 0:.1f}%"


def _marked(text: str, other: str | None) -> tuple[str, str, str]:
    """A text as the start that it shares with the other, what differs, and the shared end."""
    start = shared_start(text, other or "")
    end = len(text) - shared_start(text[start:][::-1], (other or "")[start:][::-1])
    return text[:start], text[start:end], text[end:]
