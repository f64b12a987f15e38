"""What is kept of an attempt's browser: pictures, the console's log and a trace."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from test_agent.core.errors import SetupError
from test_agent.core.output import Output
from test_agent.core.results import CheckResult, Picture, first_failure
from test_agent.core.text import quoted
from test_agent.matchers.pixels import small_copy
from test_agent.tools.errors import ToolFailed
from test_agent.tools.page.inspection import screenshot
from test_agent.tools.session import ToolSession

_SECONDS = 15.0  # for a picture or a trace, also on a busy machine
_MOST_PICTURES = 12  # that a report shows of an attempt's passing steps
WITHHELD = "No screenshot is kept: the page shows a secret."


class Evidence:
    def __init__(self, session: ToolSession) -> None:
        self._session, self._files = session, session.context.files
        self._shown, self._withheld = 0, False

    def keep_image(self, name: str, output: Output) -> list[str]:
        """Notes on it."""
        if output.image and not output.private:
            self._files[f"{name}.png"] = output.image
        self._withheld |= output.private
        return [WITHHELD] if output.private else []

    async def photograph(self, name: str) -> list[str]:
        """The page as it is, if there is one and it still answers."""
        session = self._session
        with suppress(ToolFailed, SetupError):
            if session.opened_tabs and session.opened_tabs.current:
                return self.keep_image(name, await session.within(_SECONDS, lambda: screenshot(session, {})))
        return []

    def pictures(self, names: Iterable[str], *, of_a_failure: bool) -> tuple[Picture, ...]:
        """Small copies of those of these files that are images."""
        found = []
        for name in (name for name in names if name.endswith(".png") and name in self._files):
            if self._shown < _MOST_PICTURES * (1 + of_a_failure) and isinstance(png := self._files[name], bytes):
                self._shown += 1
                found += [Picture(name, jpeg) for jpeg in filter(None, [small_copy(png)])]
        return tuple(found)

    async def added_to(self, checks: list[CheckResult], advice: str = "") -> list[CheckResult]:
        """The first failure among them then says what there is."""
        if not (failure := first_failure(checks)):
            return checks
        lines = await self._logs()
        if self._withheld:
            lines.append(WITHHELD)
        kept = [name for name in self._files if name.endswith((".png", ".zip", ".log"))][-6:]
        if kept:
            lines.append(f"In the run's {self._session.context.folder}: {', '.join(kept)}")
        if advice:
            lines.append(advice)
        return [replace(each, evidence=(*each.evidence, *lines)) if each is failure else each for each in checks]

    async def _logs(self) -> list[str]:
        if not (tabs := self._session.opened_tabs):
            return []
        console = [line for each in self._session.browser_contexts.values() for line in each.console]
        self._files["console.log"] = "".join(f"{line}\n" for line in console)
        errors = [line for line in console if line.startswith(("error:", "uncaught:"))]
        lines = ["The console's last errors:", *map(quoted, errors[-3:])] if errors else []
        with suppress(ToolFailed, SetupError):
            if self._session.options.traced and (trace := await self._session.within(_SECONDS, tabs.trace)):
                self._files["trace.zip"] = trace
            else:
                lines.append("No trace is kept: it could contain a secret.")
        return lines
