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
        _check_cases(cases, diagnostics, linting=False)
    return _result(folder, cases, diagnostics)


def lint(folder):
    """What `lint` finds in the suite's files. Its checks of the model and of installed programs are left out."""
    diagnostics = Diagnostics()
    with chdir(folder.root):
        cases = load_suite(folder.root, {}, diagnostics).cases
        _check_cases(cases, diagnostics, linting=True)
    return _result(folder, cases, diagnostics)


def _check_cases(cases, diagnostics, *, linting):
    """The only code of the harness that knows how a case is verified and linted."""
    for case in cases:
        # A case with a mock model shares its files with the live case, which `lint` verifies too.
        if case.kind.verify and not (linting and case.mock_model):
            with diagnostics.gathering():
                case.kind.verify(case, diagnostics)
        if case.kind.lint and linting:
            with diagnostics.gathering():
                case.kind.lint(case, diagnostics)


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
