"""A thread for one run. The program around it keeps its loop, its signals and its children."""

import asyncio
import contextvars
import signal
import threading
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
        self._is_stopped = threading.Event()

    def start(self, function: Callable[[], T]) -> Future[T]:
        """In a copy of the context, so that what its suite sets there stays its own."""
        executor = ThreadPoolExecutor(1, "test-agent")
        future = executor.submit(contextvars.copy_context().run, function)
        executor.shutdown(wait=False)
        return future

    def stop(self) -> None:
        """As Ctrl-C stops the command. It returns at once."""
        self._is_stopped.set()

    def run_loop(self, work: Coroutine[Any, Any, T], tick: Callable[[], None] = lambda: None) -> T:
        async def supervise() -> T:
            task = asyncio.create_task(work)
            while not task.done() and not self._is_stopped.is_set():
                await asyncio.wait([task], timeout=_TICK_SECONDS)
                tick()
            if task.cancel():
                await asyncio.gather(task, return_exceptions=True)
                raise Interrupted(signal.SIGINT)
            return task.result()

        with closing(work), Watchdog().watching() as watchdog:
            try:
                return asyncio.run(supervise())
            finally:
                watchdog.end_the_marked()
