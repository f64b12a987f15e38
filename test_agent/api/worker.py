"""A thread for one run. The program around it keeps its loop, its signals and its children."""

import asyncio
import contextvars
import signal
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeVar

from test_agent.core.errors import Interrupted
from test_agent.core.watchdog import Watchdog

T = TypeVar("T")
_TICK_SECONDS = 0.1


class Worker:
    def __init__(self) -> None:
        self._signal: int | None = None  # that it is to stop as for
        self._is_killed = False

    def start(self, function: Callable[[], T]) -> Future[T]:
        """In a copy of the context, so that what its suite sets there stays its own."""
        executor = ThreadPoolExecutor(1, "test-agent")
        future = executor.submit(contextvars.copy_context().run, function)
        executor.shutdown(wait=False)
        return future

    def stop(self, number: int = signal.SIGINT) -> None:
        """As that signal stops the command. It returns at once."""
        self._signal = self._signal or number

    def kill(self) -> None:
        """As a second signal does: its children are ended, also those that clean up."""
        self._is_killed = True

    def run_loop(self, work: Coroutine[Any, Any, T], tick: Callable[[], None] = lambda: None) -> T:
        async def supervise() -> T:
            task = asyncio.create_task(work)
            received = None
            while not task.done():
                if self._signal:
                    task.cancel()
                    received, self._signal = self._signal, None  # a loop for its notifications may follow
                    break
                await asyncio.wait([task], timeout=_TICK_SECONDS)
                tick()
            if received is None:
                return task.result()
            while not task.done():
                await asyncio.wait([task], timeout=_TICK_SECONDS)
                if self._is_killed:
                    watchdog.end_the_marked()
            await asyncio.gather(task, return_exceptions=True)  # seen, and outranked by the signal
            raise Interrupted(received)

        with closing(work), Watchdog().watching() as watchdog:
            try:
                return asyncio.run(supervise())
            finally:
                watchdog.end_the_marked()
