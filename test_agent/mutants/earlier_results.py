"""Finding a good JSON result of a case in the folder of an earlier run."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from test_agent.actions.agent import AskAgent
from test_agent.core.errors import SetupError
from test_agent.core.files import read_text
from test_agent.core.output import Output
from test_agent.core.results import Attempt
from test_agent.matchers.json_result import last_json
from test_agent.reporters.run_folder import earlier_runs, read_run
from test_agent.runner.case import Case
from test_agent.variants.observation import as_a_result


def earlier_results(cases: Sequence[Case], root: Path) -> dict[str, Output]:
    """By id, from the newest run in which each passed."""
    wanted, found = {case.id: case for case in cases}, dict[str, Output]()
    for folder in earlier_runs(root):
        if not wanted.keys() - found.keys():
            break
        with suppress(SetupError):  # a run that is damaged gives none
            for result in read_run(folder).cases:
                attempt = result.representative if result.verdict.passed else None
                is_due = result.id in wanted and result.id not in found
                if attempt and is_due and (kept := _kept(wanted[result.id], attempt, folder)):
                    found[result.id] = kept
    return found


def _kept(case: Case, attempt: Attempt, run: Path) -> Output | None:
    def text_of(name: str) -> str:
        path = (run / attempt.folder / name).resolve()
        return read_text(path) if name in attempt.files and path.is_relative_to(run.resolve()) else ""

    if isinstance(case.action, AskAgent):
        shown = [entry.title for entry in attempt.timeline if entry.kind == "answer"]
        answers = (as_a_result(Output(text)) for text in (*shown, text_of("agent-stdout.txt")))
        return next(filter(None, answers), None)
    data = last_json(text_of("replay-stdout.txt") or text_of("stdout.txt"))
    return Output(data.text, data=data) if data else None
