"""What has changed in a case since an earlier result of it."""

from collections.abc import Mapping

from test_agent.core.results import CaseResult, Comparison, PastResult, Verdict
from test_agent.core.runs import Run
from test_agent.runner.case import Case

# A change is large from this factor on, either way, if it is also more than a model's usual wobble.
_FACTOR = 1.5
_LEAST = {"Tokens": 500, "Turns": 2}


def results_of(run: Run) -> dict[str, PastResult]:
    return {case.key: case.as_past(run.started) for case in run.cases if case.verdict != Verdict.SKIP}


def result_in(results: Mapping[str, PastResult], case: CaseResult | Case) -> PastResult | None:
    """A report that has no identities is matched by id."""
    return results.get(case.key) or results.get(case.id)


def compare(result: CaseResult, was: PastResult | None) -> Comparison | None:
    if was is None or result.verdict == Verdict.SKIP:
        return None
    now = result.as_past("")
    # After an outage, a wrong answer is news again.
    is_new = (now.verdict.failed and was.verdict.passed) or (now.verdict, was.verdict) == (Verdict.FAIL, Verdict.ERROR)
    change = "new" if is_new else "fixed" if now.verdict.passed and was.verdict.failed else None
    notes = [] if Verdict.ERROR in (now.verdict, was.verdict) else _large_changes(was, now)
    return Comparison(was.started, was.verdict, change, tuple(notes))


def _large_changes(was: PastResult, now: PastResult) -> list[str]:
    notes = []
    for name, old, new in (("Tokens", was.tokens, now.tokens), ("Turns", was.turns, now.turns)):
        if old and new and abs(new - old) >= _LEAST[name] and max(new / old, old / new) >= _FACTOR:
            notes.append(f"{name}: {old:,} → {new:,} ({new / old - 1:+.0%}).")
    if was.tools is not None and now.tools is not None:
        sides = (("now calls", set(now.tools) - set(was.tools)), ("no longer calls", set(was.tools) - set(now.tools)))
        if changes := [f"{words} {', '.join(sorted(tools))}" for words, tools in sides if tools]:
            notes.append(f"Tools: {'; '.join(changes)}.")
    return notes
