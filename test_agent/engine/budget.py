"""What a run has spent, calls under way included, and whether live cases may go on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from test_agent.core.results import Cause, Check
from test_agent.core.settings import Budgets
from test_agent.core.spending import Spent, dollars, total
from test_agent.core.text import count


class Budget:
    def __init__(self, budgets: Budgets) -> None:
        self.key_refused = False
        self._budgets = budgets
        self._closed = Spent()
        self._open: list[Callable[[], Spent]] = []

    @contextmanager
    def account(self, so_far: Callable[[], Spent]) -> Iterator[None]:
        """What `so_far` gives counts while the block runs, and stays counted however it ends."""
        self._open.append(so_far)
        try:
            yield
        finally:
            self._open.remove(so_far)
            self._closed = total([self._closed, so_far()])

    @property
    def spent(self) -> Spent:
        return total([self._closed, *(so_far() for so_far in self._open)])

    def exhausted(self) -> str | None:
        """Why no more may be spent. What cannot be counted could be any amount."""
        tokens, usd = self._budgets.run_tokens, self._budgets.run_usd
        if tokens is None and usd is None:
            return None
        spent = self.spent
        if tokens is not None and spent.tokens >= tokens:
            return f"the run's budget of {count(tokens, 'token')} (run_tokens) is spent"
        if usd is not None and spent.usd >= usd:
            return f"the run's budget of {dollars(usd)} (run_usd) is spent"
        if tokens is not None and self._closed.uncounted:
            return "an attempt's tokens could not be counted, so run_tokens cannot be held"
        if usd is not None and self._closed.unpriced:
            return "an attempt's cost is unknown, so run_usd cannot be held; see [prices]"
        return None

    def next_call(self) -> Check | None:
        why = self.exhausted()
        return Check.error("budget", f"was stopped: {why}", cause=Cause.BUDGET) if why else None

    def next_attempt(self) -> Check | None:
        if self.key_refused:
            return Check.error("key", "was not run: the provider refused the key", cause=Cause.KEY)
        why = self.exhausted()
        return Check.error("budget", f"was not run: {why}", cause=Cause.BUDGET) if why else None
