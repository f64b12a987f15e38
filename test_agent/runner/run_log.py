"""Where the events of a run go: its folder, the history and the listener."""

from test_agent.core.events import CaseTriaged, Event, Listener, RunFinished
from test_agent.core.redaction import Secrets
from test_agent.core.results import CaseResult
from test_agent.core.runs import Run
from test_agent.core.settings import Settings
from test_agent.core.text import clip, plain
from test_agent.pass_rates.gate import judged
from test_agent.reporters.run_folder import RunFolder, note_as_last
from test_agent.runner.budget import Budget
from test_agent.runner.plan import Plan
from test_agent.runner.result_recorder import ResultRecorder


class RunLog:
    def __init__(
        self, settings: Settings, plan: Plan, run: Run, secrets: Secrets, listener: Listener, pool: list[Budget]
    ) -> None:
        self.plan, self.run = plan, run
        self._root, self._secrets, self._listener = settings.root, secrets, listener
        self.folder = RunFolder.create(settings.root, plan.out, run, secrets)
        self._note_as_last()
        self.results = ResultRecorder(settings, plan, run)
        self.budget = Budget(settings.budgets, self.results.paid, pool)

    def emit(self, event: Event) -> None:
        if isinstance(event, CaseResult):
            self.folder.append(event := self.results.add(event, self.budget.spent))
        elif isinstance(event, CaseTriaged):
            self.results.by_id[event.case.id] = event.case
        self._listener(event)

    def warn(self, warning: str) -> None:
        self.results.warn("\n".join(clip(line, 800) for line in self._secrets.redact(plain(warning)).split("\n")))

    def close(self, seconds: float, faults: tuple[str, ...]) -> RunFinished:
        run = judged(self.results.close(self.budget.spent, seconds, faults))
        self.folder.finish(run)
        self._note_as_last()  # again, since a command that did not start may have come in between
        self.emit(finished := RunFinished(run, self.folder.path))
        return finished

    def _note_as_last(self) -> None:
        if self.plan.becomes_the_last_run:
            note_as_last(self._root, self.folder.path)
