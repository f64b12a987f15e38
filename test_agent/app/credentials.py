"""Handing a set-up's credentials to its commands, as variables and as files."""

import asyncio
import fcntl
import hashlib
import json
import os
import shlex
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from test_agent.app.set_up import Injection, SetUp
from test_agent.core import yaml_file
from test_agent.core.credentials import Keyring
from test_agent.core.errors import SetupError
from test_agent.core.files import write_file

WAIT_SECONDS = 1800.0  # for another run that has injected the same file


class InjectedFile(NamedTuple):
    path: Path
    content: str
    mode: int


def injected_variables(set_up: SetUp) -> dict[str, str]:
    keyring = set_up.keyring
    variables = {each.target: keyring.get(each.credential).field(each.field) for each in set_up.injected_variables}
    if name := next((name for name, value in variables.items() if "\0" in value), None):
        raise SetupError(f"the credential for {name} contains a NUL byte, which a variable cannot")
    return variables


def files_to_inject(set_up: SetUp, root: Path) -> list[InjectedFile]:
    return [
        InjectedFile(root / os.path.expanduser(file.target), content_of(file, set_up.keyring), file.mode)
        for file in set_up.injected_files
    ]


def content_of(file: Injection, keyring: Keyring) -> str:
    """A field goes in as it is. Without one, `format` says how all the fields are written."""
    credential = keyring.get(file.credential)
    if file.field or file.format in ("raw", "json") or not credential.fields:
        return credential.field(file.field)
    if file.format == "yaml":
        return yaml_file.dumps(json.loads(credential.text))
    return "".join(f"{name}={shlex.quote(value)}\n" for name, value in credential.fields.items())


@asynccontextmanager
async def injected(files: Sequence[InjectedFile], note: Callable[[str], None]) -> AsyncIterator[None]:
    """It waits for a file that another run has injected. All runs take files in one order, so none deadlocks."""
    held: dict[Path, BinaryIO] = {}
    async with AsyncExitStack() as stack:
        for file in sorted(files, key=lambda each: (os.path.realpath(each.path.parent), each.path.name)):
            if os.path.isdir(file.path):
                raise SetupError(f"cannot inject a credential at {file.path}, which is a folder")
            try:
                held[file.path] = mark = await stack.enter_async_context(_locked_mark(file.path, held, note))
                stack.enter_context(_in_place(file, mark))
            except OSError as error:
                raise SetupError(f"cannot inject a credential at {file.path}: {error.strerror}") from None
        yield


def _beside(path: Path, word: str) -> Path:
    return path.with_name(f".{path.name}.{word}-test-agent")


@asynccontextmanager
async def _locked_mark(
    path: Path, held: Mapping[Path, BinaryIO], note: Callable[[str], None]
) -> AsyncIterator[BinaryIO]:
    """The mark says which content is ours, and its lock that its run is alive. An empty one is removed at the end."""
    name, made = _beside(path, "from"), set()
    if first := next((other for other, mark in held.items() if _is_at(mark, name)), None):
        raise SetupError(f"{first} and {path} are the same file, so it is injected twice")
    deadline, noted = time.monotonic() + WAIT_SECONDS, False
    while True:
        made |= {folder for folder in path.parents if not os.path.lexists(folder)}
        if mark := _lock(name):
            break
        if time.monotonic() > deadline:
            raise SetupError(f"another run still has a credential at {path}, after the limit of {WAIT_SECONDS:g} s")
        if not noted:
            note(f"Waiting for another run, which has injected a credential at {path}")
            noted = True
        await asyncio.sleep(0.1)
    with mark:
        try:
            yield mark
        finally:
            if _is_at(mark, name) and not name.stat().st_size:
                name.unlink()
            for folder in sorted(made, reverse=True):
                with suppress(OSError):
                    folder.rmdir()


def _lock(name: Path) -> BinaryIO | None:
    """None while another run has it, or is just removing it."""
    name.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack, suppress(BlockingIOError, FileNotFoundError):
        mark = stack.enter_context(open(name, "a+b", buffering=0, opener=partial(os.open, mode=0o600)))
        fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if _is_at(mark, name):
            stack.pop_all()
            return mark
    return None


def _is_at(file: BinaryIO, name: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), name.stat())
    except (FileNotFoundError, NotADirectoryError):
        return False


@contextmanager
def _in_place(file: InjectedFile, mark: BinaryIO) -> Iterator[None]:
    """What was there waits beside it. Wherever a run is killed, the next one can tell that from ours."""
    path, aside = file.path, _beside(file.path, "before")
    mark.seek(0)
    if path.is_file() and (left := mark.read()) and left == _digest(path.read_bytes()):
        path.unlink()
    if os.path.lexists(path) and os.path.lexists(aside):
        raise SetupError(f"a run that was killed left {aside}, and {path.name} has changed since; keep one")
    mark.truncate(0)
    if os.path.lexists(path):
        path.rename(aside)
    try:
        data = file.content.encode(errors="surrogateescape")
        mark.write(_digest(data))
        write_file(path, data, mode=file.mode)
        yield
    finally:
        try:
            with suppress(FileNotFoundError, NotADirectoryError):
                path.unlink()
            mark.truncate(0)
            if os.path.lexists(aside):
                aside.replace(path)
        except OSError as error:
            raise SetupError(f"cannot remove the credential from {path}: {error.strerror}") from None


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
