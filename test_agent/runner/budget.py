"""What a run has spent, calls under way included, and whether live cases may go on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from test_agent.core.results import Cause, CheckResult
from test_agent.core.settings import Budgets, Model
from test_agent.core.spending import Spent, dollars, total
from test_agent.core.text import count


class Budget:
    """`on_paid` hears the total whenever an account that was not free closes.

    The runs of a comparison have one each, and join one `pool`. Their limits hold for all of them together.
    """

    def __init__(self, budgets: Budgets, on_paid: Callable[[Spent], None], pool: "list[Budget] | None" = None) -> None:
        self._on_paid = on_paid
        self._pool = [] if pool is None else pool
        self._pool.append(self)
        self.refused_models: list[Model] = []  # whose key the provider has refused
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
            if (spent := so_far()) != Spent():
                self._closed = total([self._closed, spent])
                self._on_paid(self.spent)

    @property
    def spent(self) -> Spent:
        return total([self._closed, *(so_far() for so_far in self._open)])

    @property
    def spent_by_all(self) -> Spent:
        return total(each.spent for each in self._pool)

    def exhausted(self) -> str | None:
        """Why no more may be spent. What cannot be counted could be any amount."""
        tokens, usd = self._budgets.run_tokens, self._budgets.run_usd
        if tokens is None and usd is None:
            return None
        spent, closed = self.spent_by_all, total(each._closed for each in self._pool)
        if tokens is not None and spent.tokens >= tokens:
            return f"the run's budget of {count(tokens, 'token')} (run_tokens) is spent"
        if usd is not None and spent.usd >= usd:
            return f"the run's budget of {dollars(usd)} (run_usd) is spent"
        # An agent that is still running may yet report what its provider did not.
        return self._unknown(closed) or (None if spent.uncounted else self._unknown(spent))

    def _unknown(self, spent: Spent) -> str | None:
        if self._budgets.run_tokens is not None and spent.uncounted:
            return "an attempt's tokens could not be counted, so run_tokens cannot be enforced"
        if self._budgets.run_usd is not None and spent.unpriced:
            return "an attempt's cost is unknown, so run_usd cannot be enforced; see [prices]"
        return None

    def covers(self, spent: Spent) -> list[CheckResult]:
        """An attempt of unknown cost does not pass under a budget."""
        why = self._unknown(spent)
        return [CheckResult.error("budget", f"could not be judged: {why}", cause=Cause.BUDGET)] if why else []

    def next_call(self) -> CheckResult | None:
        why = self.exhausted()
        return CheckResult.error("budget", f"was stopped: {why}", cause=Cause.BUDGET) if why else None

    def next_attempt(self, model: Model) -> CheckResult | None:
        if model in self.refused_models:
            return CheckResult.error("key", "was not run: the provider refused the key", cause=Cause.KEY)
        why = self.exhausted()
        return CheckResult.error("budget", f"was not run: {why}", cause=Cause.BUDGET) if why else None
