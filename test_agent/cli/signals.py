"""The signals that stop a command."""

import signal
from types import FrameType
from typing import NoReturn

from test_agent.core.errors import Interrupted

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def raise_on_stop_signals() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # were it inherited as ignored, no child would have an exit code
    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, _interrupt)


def _interrupt(number: int, _: FrameType | None) -> NoReturn:
    raise Interrupted(number)
