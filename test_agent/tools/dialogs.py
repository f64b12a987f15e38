"""A page's alerts, confirms and prompts. Each is accepted at once, unless a later step is to answer it."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from test_agent.core.output import Output
from test_agent.core.shield import shielded

if TYPE_CHECKING:
    from playwright.async_api import Dialog

HANDLE_DIALOG = "browser_handle_dialog"


def facts_of(dialog: "Dialog") -> dict[str, str]:
    return {"dialog_type": dialog.type, "message": dialog.message}


async def _answer(dialog: "Dialog", accept: bool, text: str | None) -> None:
    with suppress(Exception):  # its page has closed
        await (dialog.accept(dialog.default_value if text is None else text) if accept else dialog.dismiss())


class Dialogs:
    """An open one stops its page, and with it the action that opened it. That goes on once it is answered."""

    def __init__(self) -> None:
        self.stay_open = False
        self.open: Dialog | None = None
        self.accepted: list[Dialog] = []  # with no step to answer them
        self._has_opened = asyncio.Event()
        self._interrupted: asyncio.Task[Output] | None = None
        self._interrupted_ends = 0.0

    async def opened(self, dialog: "Dialog") -> None:
        if self.stay_open and not self.open:
            self.open = dialog
            self._has_opened.set()
        else:
            self.accepted.append(dialog)
            await _answer(dialog, True, None)

    async def wait(self, seconds: float) -> "Dialog | None":
        before, self.stay_open = self.stay_open, True
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_opened.wait(), seconds)
        finally:
            self.stay_open = before
        return self.open

    async def until_one_opens(self, action: Coroutine[Any, Any, Output], ends: float) -> Output:
        """The action's output, or else that of a dialog that stays open. Its time limit `ends` then."""
        self._interrupted, self._interrupted_ends = asyncio.create_task(action), ends
        return await self._go_on()

    async def _go_on(self) -> Output:
        assert self._interrupted
        action, opening = self._interrupted, asyncio.create_task(self._has_opened.wait())
        try:
            await asyncio.wait([action, opening], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            await shielded(self.close())
            raise
        finally:
            opening.cancel()
        if self.open:
            return Output.of({"success": True, **facts_of(self.open)}, details={"open_dialog": facts_of(self.open)})
        self._interrupted = None
        return action.result()

    async def answer(self, accept: bool, text: str | None = None) -> Output | None:
        """Of the open one. It gives what the interrupted action has come to, if that is known."""
        assert self.open
        dialog, self.open = self.open, None
        self._has_opened.clear()
        await _answer(dialog, accept, text)
        if not self._interrupted:
            return None
        # A dismissed dialog may well abort the action, and one that stood open for long has used up its time.
        may_fail = not accept or time.monotonic() > self._interrupted_ends
        try:
            return await self._go_on()
        except Exception:
            if may_fail:
                return None
            raise

    async def dismiss(self) -> None:
        """Steps that have stopped must not go on to confirm anything, and their evidence needs the page."""
        self.stay_open = False
        if self.open:
            await self.close()
            await self.answer(False)

    async def close(self) -> None:
        if action := self._interrupted:
            self._interrupted = None
            action.cancel()
            await asyncio.gather(action, return_exceptions=True)
