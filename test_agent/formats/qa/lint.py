"""Rows, and turn scripts for them, that could pass without the agent having read anything."""

import re
from collections.abc import Iterator

from test_agent.core.errors import Diagnostics
from test_agent.core.exact_json import strings_in
from test_agent.formats.qa.table import Row
from test_agent.matchers.answer import Expectation, holds, part_met, stands_in
from test_agent.matchers.folding import normal
from test_agent.runner.case import Case, Scripted


def lint(row: Row, case: Case, diagnostics: Diagnostics) -> None:
    expectation = row.expectation
    if expectation.match == "regex":
        return
    in_task = _found_in(row.task, expectation)
    if isinstance(case.mock_model, Scripted):
        _lint_script(expectation, case.mock_model, bool(in_task), diagnostics)
    elif case.mock_model is None:
        for what in _weaknesses(expectation, in_task):
            diagnostics.warn(what, case.source, case.line)


def _found_in(text: str, expectation: Expectation) -> list[str]:
    """The expected texts that it has, if they are enough to pass."""
    match = "contains" if expectation.match == "exact" else expectation.match
    return strings_in(part_met(text, expectation.value, match))


def _weaknesses(expectation: Expectation, in_task: list[str]) -> Iterator[str]:
    match, absent = expectation.match, expectation.absent
    if match == "exact":
        if expectation.required:
            yield "with match = exact, an answer cannot also equal the text under `and`"
        return
    if absent and not holds(expectation.value, lambda text: not stands_in(text, absent, expectation.absent_match)):
        yield f"the expected text contains the forbidden {absent!r}, so no answer can pass"
    if in_task:
        yield f"the expected text {in_task[0]!r} is in the task itself, so an answer that repeats the task passes"
    elif match != "number" and holds(expectation.value, _is_small_number):
        small = next(filter(_is_small_number, strings_in(expectation.value)))
        what = f"{small!r} is a bare small number, which a wrong answer may contain by chance"
        yield f"{what}; add its unit, or use match = exact"


def _is_small_number(text: str) -> bool:
    return re.fullmatch(r"[-−]?\d{1,2}", normal(text)) is not None


def _lint_script(expectation: Expectation, script: Scripted, in_task: bool, diagnostics: Diagnostics) -> None:
    for turn in script.turns:
        if isinstance(turn.text, str) and _found_in(turn.text, expectation):
            what = (
                f"{turn.name} hard-codes the expected text, which proves nothing; take it from the page with $extract"
            )
            diagnostics.warn(what, script.path, turn.line())
        elif turn.text is not None and not isinstance(turn.text, str) and in_task:
            diagnostics.warn(
                f"{turn.name} can find the expected text in the task, which proves nothing", script.path, turn.line()
            )
