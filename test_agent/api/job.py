"""One run for a Python program: silent, in a thread of its own, and with one sort of error."""

import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from typing import TextIO, TypeVar

from test_agent.api.caller import Caller
from test_agent.api.early_end import end_early
from test_agent.api.keywords import RunRequest
from test_agent.api.run import run_layer
from test_agent.api.worker import Worker
from test_agent.core.errors import Interrupted, Problem, SetupError, UsageError
from test_agent.core.events import Listener
from test_agent.core.text import inert
from test_agent.reporters.console import Console
from test_agent.reporters.registry import Reports
from test_agent.reporters.run_report import RunReport, run_report

T = TypeVar("T")
__tracebackhide__ = True  # pytest would show our arguments, which have the variables


class QuietConsole(Console):
    """It keeps the warnings and errors, and prints only if it is `verbose`."""

    def __init__(self, environ: Mapping[str, str], *, verbose: bool = False) -> None:
        super().__init__(environ)
        self.kept: dict[str, list[str]] = {"warning": [], "error": []}
        self._verbose = verbose

    def _is_terminal(self, stream: TextIO | None) -> bool:
        return self._verbose and super()._is_terminal(stream)

    def _write(self, stream: TextIO | None, text: str) -> None:
        if self._verbose and stream:
            print(text, end="", file=stream, flush=True)

    def warn(self, problem: Problem) -> None:
        self.kept["warning"].append(self._safe(problem.shown(self.root)))
        super().warn(problem)

    def error(self, error: SetupError, label: str = "error") -> None:
        self.kept[label].append(str(self.presentable(error)))
        super().error(error, label)

    def presentable(self, error: SetupError | OSError) -> SetupError:
        """A copy with no secret and no traceback, whose text has all the problems."""
        error = error if isinstance(error, SetupError) else SetupError(str(error))
        problems = [problem._replace(what=self._safe(problem.what)) for problem in error.problems]
        said = self._quoted_in(error)
        copy = SetupError(*problems[0])
        copy.problems = problems
        copy.args = ("\n".join(inert(line) for line in (*(each.shown() for each in problems), *said)),)
        return copy

    def result_of(self, function: Callable[[], T]) -> T:
        try:
            return function()
        except (SetupError, OSError) as error:
            presentable = self.presentable(error)
        raise presentable  # out here, it has no link to the frames that hold the settings


class Job:
    def __init__(self, request: RunRequest, *listeners: Listener) -> None:
        self.console = QuietConsole(request.environ, verbose=request.verbose)
        self._request, self._listeners, self._worker = request, listeners, Worker()
        self.stop = self._worker.stop
        self.future = self._worker.start(self._run)

    def wait_for_the_end(self) -> None:
        """Of a run that has been stopped. Another Ctrl-C cuts its clean-up short."""
        try:
            wait([self.future])
        except BaseException:
            self._worker.kill()
            wait([self.future])
            raise

    def report(self) -> RunReport:
        """It waits for the end."""
        return self.console.result_of(self.future.result)

    def _run(self) -> RunReport:
        request, console = self._request, self.console
        with calling(request, console, self._worker) as caller:
            # GitHub's annotations and summary are output too.
            reports = Reports(console, request.reports, request.environ if request.verbose else {})
            run, folder = run_layer(caller, request.options, reports, *self._listeners)
        return run_report(run, folder, reports.exit_code(run), console.kept["error"], console.kept["warning"])


@contextmanager
def calling(request: RunRequest, console: Console, worker: Worker) -> Iterator[Caller]:
    """If the block fails, no earlier run is left to pass for this one."""
    options = request.options
    caller = Caller(
        console,
        request.environ,
        worker.run_loop,
        command=options.layer,
        suite=request.suite,
        target=options.target,
        html=request.reports.get("html"),
        only_failed=options.failed,
    )
    try:
        if sys.getfilesystemencoding() != "utf-8":  # tasks become arguments, and ids become file names
            raise SetupError("test-agent needs Python to use UTF-8 for file names: set PYTHONUTF8=1")
        if request.mistake:
            raise UsageError(request.mistake)
        yield caller
    except (Exception, Interrupted) as error:
        with suppress(SetupError, OSError):  # the first error is the one to show
            end_early(caller, error, request.reports.items(), options.out)
        raise
