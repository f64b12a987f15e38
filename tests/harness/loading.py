"""Loading and linting a suite in-process. tests/config/test_discovery.py checks that the command says the same."""

from contextlib import chdir
from dataclasses import dataclass

from test_agent.config.discovery import load_suite
from test_agent.config.selection import Filters, select
from test_agent.core.errors import Diagnostics, SetupError


@dataclass
class LoadResult:
    """Each message is `file:line: text`, in the order that the command prints them."""

    ids: list
    errors: list
    warnings: list

    def expect_errors(self, *texts):
        assert self.errors, self
        for text in texts:
            assert any(text in error for error in self.errors), f"{text!r} is in no error of {self}"
        return self

    def expect_warnings(self, *texts):
        """And no error."""
        assert self.warnings and not self.errors, self
        for text in texts:
            assert any(text in warning for warning in self.warnings), f"{text!r} is in no warning of {self}"
        return self

    def expect_no_errors(self):
        assert not self.errors, self
        return self


def load(folder, *, paths=(), texts=(), tags=(), updating=False):
    """What a run finds before its first case, with no variable set. `update-golden` and `record` are `updating`."""
    diagnostics = Diagnostics()
    with chdir(folder.root):  # as the command runs: its advice names paths from there
        cases = load_suite(folder.root, {}, diagnostics, updating=updating).cases
        cases = select(cases, Filters(paths, texts, tags), folder.root, "case", diagnostics, to_run=True)
        for case in cases:
            case.verify(diagnostics)
    return _result(folder, cases, diagnostics)


def lint(folder):
    """What `lint` finds in the suite's files. Its checks of the model and of installed programs are left out."""
    diagnostics = Diagnostics()
    with chdir(folder.root):
        cases = load_suite(folder.root, {}, diagnostics).cases
        for case in cases:
            case.lint(diagnostics)
    return _result(folder, cases, diagnostics)


def _result(folder, cases, diagnostics):
    errors = []
    try:
        diagnostics.raise_errors()
    except SetupError as error:
        errors = error.problems
    return LoadResult(
        ids=[case.id for case in cases],
        errors=[problem.shown(folder.root) for problem in errors],
        warnings=[problem.shown(folder.root) for problem in dict.fromkeys(diagnostics.warnings)],
    )
