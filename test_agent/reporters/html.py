"""A run, its grid of variants, or a comparison of two runs, as one page that loads nothing from outside.

The template escapes every value.
"""

import base64
import hashlib
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2

from test_agent.core.rates import pooled
from test_agent.core.results import CaseResult, Verdict, rate_of
from test_agent.core.runs import PastRun, Run
from test_agent.core.spending import Spent, dollars
from test_agent.core.text import count, plain, shared_start
from test_agent.pass_rates.comparison import RunComparison
from test_agent.pass_rates.statistics import wilson
from test_agent.reporters import comparison_phrases, phrases
from test_agent.reporters.shared_differences import shared_differences
from test_agent.reporters.side_by_side import side_by_side

_PAGE = Path(__file__).with_name("page")
_MOST_TRANSCRIPTS = 200


def render(run: Run) -> str:
    if run.variants:
        return _grid(run)
    trend = [*run.trend, PastRun(run.started, *run.tally[:2], run.spent)]
    verdicts = sorted(Verdict, key=lambda verdict: verdict.rank)
    return _page("report.html", run=run, verdicts=verdicts, trend=trend, shared_differences=shared_differences)


def _grid(run: Run) -> str:
    """A row for each case, and a column for each mutant or perturbation that has a result."""
    rows: dict[str, dict[str, list[CaseResult]]] = {}
    for case in run.cases:
        if case.variant:
            rows.setdefault(case.variant.of, {}).setdefault(case.variant.name, []).append(case)
    columns = [name for name in ("", *run.variants) if any(name in cells for cells in rows.values())]
    numbers = {case.id: number for number, case in enumerate(run.cases)}
    return _page("grid.html", run=run, rows=dict(sorted(rows.items())), columns=columns, numbers=numbers)


def render_comparison(comparison: RunComparison) -> str:
    alike = [case for case in comparison.cases if not case.change]
    cases = [*comparison.differing, *comparison.unjudged, *sorted(alike, key=lambda case: case.rates[0].share)]
    pairs = ((case.a.id, pair) for case in cases if (pair := side_by_side(case)))
    transcripts = dict(islice(pairs, _MOST_TRANSCRIPTS))
    return _page(
        "comparison.html",
        comparison=comparison,
        cases=cases,
        transcripts=transcripts,
        words=comparison_phrases,
        wilson=wilson,
    )


def _page(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.globals |= {"phrases": phrases, "count": count, "dollars": dollars, "nothing": Spent()}
    environment.globals |= {"marked": _marked, "percent": _percent, "rate_of": rate_of, "pooled": pooled}
    script = (_PAGE / "filters.js").read_text()
    return environment.get_template(template).render(
        **values,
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
