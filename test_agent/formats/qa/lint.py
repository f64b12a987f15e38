"""Rows, and turn scripts for them, that could pass without the agent having read anything."""

import re

from test_agent.core.errors import Diagnostics
from test_agent.formats.qa.table import Row
from test_agent.matchers.folding import normal
from test_agent.matchers.text_search import contains
from test_agent.runner.case import Case, Scripted


def lint(row: Row, case: Case, diagnostics: Diagnostics) -> None:
    expected, match, absent = row.expectation
    if match == "regex":
        return
    whole_words = row.expectation.whole_words
    in_task = contains(row.task, expected, whole_words=whole_words)
    if isinstance(case.mock_model, Scripted):
        _lint_script(row, case.mock_model, in_task, diagnostics)
    elif case.mock_model is None and match != "exact":
        if absent and contains(expected, absent, whole_words=whole_words):
            diagnostics.warn(
                f"the expected text contains the forbidden {absent!r}, so no answer can pass", case.source, case.line
            )
        if in_task:
            what = f"the expected text {expected!r} is in the task itself, so an answer that repeats the task passes"
            diagnostics.warn(what, case.source, case.line)
        elif re.fullmatch(r"[-−]?\d{1,2}", normal(expected)):
            what = f"{expected!r} is a bare small number, which a wrong answer may contain by chance"
            diagnostics.warn(f"{what}; add its unit, or use match = exact", case.source, case.line)


def _lint_script(row: Row, script: Scripted, in_task: bool, diagnostics: Diagnostics) -> None:
    expected, whole_words = row.expectation.expected, row.expectation.whole_words
    for turn in script.turns:
        if isinstance(turn.text, str) and contains(turn.text, expected, whole_words=whole_words):
            what = (
                f"{turn.name} hard-codes the expected text, which proves nothing; take it from the page with $extract"
            )
            diagnostics.warn(what, script.path, turn.line())
        elif turn.text is not None and not isinstance(turn.text, str) and in_task:
            diagnostics.warn(
                f"{turn.name} can find the expected text in the task, which proves nothing", script.path, turn.line()
            )
