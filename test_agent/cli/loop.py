"""Running the one asyncio loop. A first signal asks the work to stop, and a second kills what is left."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from contextlib import closing
from typing import Any, TypeVar

from test_agent.cli.orphans import no_orphans, reap
from test_agent.cli.signals import STOP_SIGNALS
from test_agent.core import process
from test_agent.core.errors import Interrupted

T = TypeVar("T")


def run_loop(work: Coroutine[Any, Any, T], tick: Callable[[], None] = lambda: None) -> T:
    """`tick` is called twice a second."""
    received: list[int] = []
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}

    async def supervise() -> T:
        task = asyncio.create_task(work)

        def stop(number: int) -> None:
            if received:
                descendants.kill()
            else:
                task.cancel()
            received.append(number)

        for number, handler in handlers.items():
            if handler != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, stop, number)
        zombies: frozenset[int] = frozenset()
        while not task.done():
            await asyncio.wait([task], timeout=0.5)
            zombies = reap(zombies, sparing=process.awaited)
            descendants.show_to_watchdog()
            tick()
        if received:
            if not task.cancelled():
                task.exception()  # seen, and outranked by the signal
            raise Interrupted(received[0])
        return task.result()

    with closing(work), no_orphans() as descendants:
        try:
            return asyncio.run(supervise())
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
