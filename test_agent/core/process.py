"""The one way to start a child: own process group, closed input, bounded output, TERM then KILL."""

import asyncio
import os
import signal
import subprocess
import threading
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from test_agent.core import limits
from test_agent.core.errors import SetupError
from test_agent.core.watchdog import current_watchdog

GRACE = 2.0  # seconds between TERM and KILL
_LINGER = 0.25  # how long output may trail the exit, as it does behind `tee`
_UNKNOWN_CODE = 255

awaited: set[int] = set()  # the children whose exit code is yet to be read


class ProcessResult(NamedTuple):
    """How a child ended."""

    code: int
    stdout: str
    stderr: str
    timed_out_after: float | None = None
    flooded: bool = False
    unfinished: bool = False  # something that it started still held an output open

    @property
    def trouble(self) -> str | None:
        """Why it did not end well, as words that follow its name."""
        if self.flooded:
            return f"printed more than the limit of {limits.OUTPUT_BYTES // limits.MB} MB"
        if self.timed_out_after is not None:
            return f"timed out after {self.timed_out_after:g} s"
        return describe_exit(self.code) if self.code else None


def shell(line: str) -> tuple[str, ...]:
    return ("/bin/sh", "-c", line)


def bare_environment() -> dict[str, str]:
    """Some builds of a program find their own libraries through these."""
    return {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH") if name in os.environ}


def describe_exit(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was killed by signal {-code} ({signal.strsignal(-code)})"


class OutputPipe:
    """One of a child's outputs. Past its limit a log drops its start, and any other stream stops."""

    def __init__(self, pipe: IO[bytes], is_log: bool, flooded: asyncio.Event) -> None:
        self.data = bytearray()
        self.cut = False
        self.closed = asyncio.Event()
        self._pipe, self._is_log, self._flooded = pipe, is_log, flooded
        os.set_blocking(pipe.fileno(), False)
        asyncio.get_running_loop().add_reader(pipe, self._read)

    def _read(self) -> bool:
        try:
            chunk = os.read(self._pipe.fileno(), 1 << 16)
        except BlockingIOError:
            return False
        self.data += chunk
        if self._is_log and len(self.data) > limits.SERVICE_LOG_BYTES:
            self.cut = True
            del self.data[: -limits.SERVICE_LOG_BYTES]
        elif len(self.data) > limits.OUTPUT_BYTES:
            self.cut = True
            self._flooded.set()
            chunk = b""
        if not chunk:
            self._detach()
        return bool(chunk)

    def _detach(self) -> None:
        if not self.closed.is_set():
            asyncio.get_running_loop().remove_reader(self._pipe)
            self.closed.set()

    def _drain(self) -> None:
        """Take what the pipe still holds, without waiting for a stray process that keeps it open."""
        for _ in range(32):
            if self.closed.is_set() or not self._read():
                break

    def close(self) -> None:
        self._drain()
        self._detach()
        self._pipe.close()

    def text(self) -> str:
        """What was kept. A cut falls on a line end, so that it leaves no half of a secret."""
        self._drain()  # the exit can be seen before the last output has been read
        if not self.cut:
            return self.data.decode(errors="replace")
        kept = self.data.partition(b"\n")[2] if self._is_log else self.data[: 1 << 16].rpartition(b"\n")[0]
        return kept.decode(errors="replace")


class Child:
    """A running child. With `log`, its two outputs are one stream of which the end is kept."""

    def __init__(self, command: Sequence[str], cwd: Path, env: Mapping[str, str], log: bool, stdin: int) -> None:
        self._watchdog = current_watchdog()
        try:
            self._popen = subprocess.Popen(
                command,
                cwd=cwd,
                env=self._watchdog.marked(env),
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if log else subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise SetupError(f"cannot start {command[0]}: {error.strerror}") from None
        self.pid = self._popen.pid
        self.has_lost_its_code = False  # to the program around us
        awaited.add(self.pid)
        self._watchdog.add_session(self.pid)
        self.over = asyncio.Event()  # it has exited, has flooded a stream, or is to be stopped
        self.streams = [OutputPipe(pipe, log, self.over) for pipe in (self._popen.stdout, self._popen.stderr) if pipe]
        threading.Thread(target=self._wait, args=(asyncio.get_running_loop(),), daemon=True).start()

    @property
    def code(self) -> int | None:
        return self._popen.returncode

    @property
    def has_leftovers(self) -> bool:
        """Once it has exited: whether something that it started is still there."""
        return self._signal(0) or not all(stream.closed.is_set() for stream in self.streams)

    def _wait(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            self._popen.returncode = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        except ChildProcessError:  # for which `Popen.wait` would give 0
            self.has_lost_its_code, self._popen.returncode = True, _UNKNOWN_CODE
        awaited.discard(self.pid)
        with suppress(RuntimeError):  # the loop is gone
            loop.call_soon_threadsafe(self.over.set)

    def _signal(self, number: int) -> bool:
        """Signal the group, and say whether anything is left of it."""
        if self.code is not None:
            with suppress(ChildProcessError):  # adopted orphans stay in the group until we reap them
                while os.waitpid(-self.pid, os.WNOHANG)[0]:
                    pass
        try:
            os.killpg(self.pid, number)
        except (ProcessLookupError, PermissionError):
            return self.code is None
        return True

    async def _stop_with(self, number: int) -> bool:
        deadline = time.monotonic() + GRACE
        alive = self._signal(number)
        while alive and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
            alive = self._signal(0)
        return not alive

    async def stop(self) -> None:
        """End the whole group. Being cancelled meanwhile skips the grace."""
        gone = False
        try:
            gone = await self._stop_with(signal.SIGTERM) or await self._stop_with(signal.SIGKILL)
        finally:
            if not gone:
                self._signal(signal.SIGKILL)
            self._watchdog.remove_session(self.pid)
            for stream in self.streams:
                stream.close()


@asynccontextmanager
async def started(
    command: Sequence[str], *, cwd: Path, env: Mapping[str, str], log: bool = False, given: Path | None = None
) -> AsyncIterator[Child]:
    """Its standard input holds the file `given`, or nothing."""
    with open(given or os.devnull, "rb", buffering=0) as stdin:
        child = Child(command, cwd, env, log, stdin.fileno())
    try:
        yield child
        if child.has_lost_its_code:
            raise SetupError(f"cannot learn how {command[0]} ended: this process ignores SIGCHLD, or reaps every child")
    finally:
        await child.stop()


async def run(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    pids: set[int] | None = None,
    given: Path | None = None,
    stop: asyncio.Event | None = None,
    log: bool = False,
    leftovers: AsyncExitStack | None = None,
) -> ProcessResult:
    """Run a child to its end, or until `stop` is set. `pids` holds its id while it runs.

    What it leaves in the background ends with it, or with `leftovers`.
    """
    pids = set() if pids is None else pids
    async with AsyncExitStack() as stack:
        child = await stack.enter_async_context(started(command, cwd=cwd, env=env, log=log, given=given))
        pids.add(child.pid)
        if stopping := stop and asyncio.create_task(stop.wait()):
            stopping.add_done_callback(lambda _: child.over.set())
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await child.over.wait()
            timed_out = child.code is None and not child.over.is_set()
            if child.code is not None:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LINGER):
                        for stream in child.streams:
                            await stream.closed.wait()
                if leftovers and child.has_leftovers:
                    leftovers.push_async_exit(stack.pop_all())
        finally:
            pids.discard(child.pid)
            if stopping:
                stopping.cancel()
    out, err = child.streams[0], child.streams[-1]
    code = -signal.SIGKILL if child.code is None else child.code
    flooded = not log and (out.cut or err.cut)
    finished = ProcessResult(code, out.text(), "" if log else err.text(), timeout if timed_out else None, flooded)
    unfinished = not (out.closed.is_set() and err.closed.is_set())
    return finished._replace(unfinished=unfinished)
