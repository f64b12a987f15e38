"""Calling a plugin's code, so that whatever goes wrong in it is an error under the plugin's name."""

import asyncio
import inspect
import json
import threading
import time
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path
from types import UnionType
from typing import Any, NamedTuple, get_args

from test_agent.core import limits
from test_agent.core.plugin_output import PLUGIN_THREAD, printing_as
from test_agent.core.registry import Plugin, PluginError, Registration


class BadEntry(Exception):
    """What a plugin registers cannot be used. The words follow the entry's name."""


def place_of(error: BaseException, plugin: Plugin) -> tuple[Path, int] | None:
    """The last line of the plugin's own that led to it."""
    places = [(Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((Path(error.filename), error.lineno or 1))
    own = [(path, line) for path, line in places if plugin.code and path.is_relative_to(plugin.code)]
    return own[-1] if own else None


def summary_of(error: BaseException) -> str:
    """Its type and its words, even if its `__str__` raises too."""
    words = error.msg if isinstance(error, SyntaxError) else str(traceback.TracebackException.from_exception(error))
    return f"{type(error).__name__}: {words}".removesuffix(": ")


def described(value: object) -> str:
    """Any other value may hold a secret, which its `repr` could cut or spell anew."""
    if value is None or isinstance(value, bool):
        return repr(value)
    if isinstance(value, type):
        return f"the class {value.__name__}"
    return f"a value of the type {type(value).__name__}"


def require_a_function(given: object) -> Callable[..., Any]:
    if not callable(given) or isinstance(given, type):
        raise BadEntry(f"must be a function, not {described(given)}")
    return given


class EarlyResult(BaseException):
    """Our own code, called by a plugin's, ends the call with this value. No `except Exception` there can lose it."""

    def __init__(self, value: object) -> None:
        self.value = value


class PluginFunction(NamedTuple):
    """A plain or an async function. Each call has a thread of its own, so that one that blocks holds up no case."""

    owner: Registration
    function: Callable[..., Any]
    returns: type | UnionType

    @classmethod
    def of(cls, owner: Registration, given: object, returns: type | UnionType) -> "PluginFunction":
        """Raises `BadEntry` unless it is a function that takes one argument."""
        function = require_a_function(given)
        try:
            with suppress(ValueError):  # one that is written in C may have no signature
                inspect.signature(function).bind(None)
        except TypeError:
            raise BadEntry("must be a function that takes one argument") from None
        return cls(owner, function, returns)

    async def call(self, argument: object, seconds: float | None = None) -> Any:
        """Raises `PluginError`."""
        seconds = seconds or limits.PLUGIN_SECONDS
        ended = self._start(argument, seconds)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.wrap_future(ended), seconds)
        return self._result(ended, seconds)

    def call_and_wait(self, argument: object) -> Any:
        """`call`, for a time at which no case is running."""
        wait([ended := self._start(argument, limits.PLUGIN_SECONDS)], limits.PLUGIN_SECONDS)
        return self._result(ended, limits.PLUGIN_SECONDS)

    def error(self, what: str) -> PluginError:
        return PluginError(f"{self.owner.title} {what}")

    def as_json(self, value: object) -> str:
        """Of something that it returned. Raises `PluginError`."""
        try:
            return json.dumps(value, allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise self.error(f"returned a value that is not JSON: {error}") from None

    def _start(self, argument: object, seconds: float) -> "Future[_Ending]":
        ended: Future[_Ending] = Future()
        ended.set_running_or_notify_cancel()  # so that nothing can cancel it

        def work() -> None:
            started = time.monotonic()
            with printing_as(self.owner.plugin.name):
                value, error = self._run(argument)
            # Code in C may keep every other thread from looking at the clock.
            ended.set_result(_Ending(value, self._overrun(seconds) if time.monotonic() - started > seconds else error))

        # Nothing can stop a thread. One that overruns is left behind, and must not keep the process alive.
        threading.Thread(target=copy_context().run, args=(work,), name=PLUGIN_THREAD, daemon=True).start()
        return ended

    def _run(self, argument: object) -> tuple[Any, PluginError | None]:
        try:
            value = self.function(argument)
            if inspect.isawaitable(value):
                value = asyncio.run(_awaited(value))
        except BaseException as raised:  # no signal arrives in this thread, so each of them is the plugin's
            if isinstance(error := _first_in(raised), EarlyResult):
                return error.value, None
            place = place_of(error, self.owner.plugin)
            at = f" at {place[0].name}:{place[1]}" if place else ""
            return None, self.error(f"crashed{at} with {summary_of(error)}")
        if not isinstance(value, self.returns):
            types = [self.returns] if isinstance(self.returns, type) else get_args(self.returns)
            wanted = " or ".join(each.__name__ for each in types)
            return None, self.error(f"returned {described(value)}, and must return {wanted}")
        return value, None

    def _result(self, ended: "Future[_Ending]", seconds: float) -> Any:
        value, error = ended.result() if ended.done() else (None, self._overrun(seconds))
        if error:
            raise error
        return value

    def _overrun(self, seconds: float) -> PluginError:
        return self.error(f"timed out after {seconds:g} s")


class _Ending(NamedTuple):
    value: Any
    error: PluginError | None


def _first_in(error: BaseException) -> BaseException:
    """A task group wraps what was raised in it."""
    return _first_in(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def _awaited(value: Awaitable[Any]) -> Any:
    return await value
