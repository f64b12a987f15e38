"""How xdist's workers reach the controller's `Host`."""

import os
import threading
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener, answer_challenge, deliver_challenge
from typing import Any, NamedTuple

from pytest_test_agent.host import Host, ItemResult, Selection
from test_agent.core.hosts import LOOPBACK


class HostServer:
    def __init__(self, host: Host) -> None:
        self._host, self._key = host, os.urandom(32)
        self._listener = Listener((LOOPBACK, 0), backlog=128)
        self._is_closed = False
        self.address = int(self._listener.address[1]), self._key  # for a `RemoteHost`
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._is_closed = True
        self._listener.close()

    def _accept(self) -> None:
        while not self._is_closed:
            with suppress(OSError):
                threading.Thread(target=self._answer, args=(self._listener.accept(),), daemon=True).start()

    def _answer(self, connection: "Connection[Any, Any]") -> None:
        """The key is checked here, and not by the listener, where a silent client would hold up all the others."""
        with connection, suppress(OSError, EOFError, AuthenticationError):  # xdist reports a worker's crash
            deliver_challenge(connection, self._key)
            answer_challenge(connection, self._key)
            question = connection.recv()
            connection.send(self._host.result_for(*question) if question else self._host.ending())


class RemoteHost(NamedTuple):
    """The controller's `Host`, from a worker."""

    port: int
    key: bytes

    def result_for(self, selection: Selection, case_id: str) -> ItemResult:
        return ItemResult(*self._ask(selection, case_id))

    def ending(self) -> list[str]:
        return list(self._ask())

    def _ask(self, *question: object) -> Any:
        with Client((LOOPBACK, self.port), authkey=self.key) as connection:
            connection.send(question)
            return connection.recv()
