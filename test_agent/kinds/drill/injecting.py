"""Handing a suite's credentials to its commands, as variables and as files."""

import hashlib
import json
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from test_agent.core import yaml_file
from test_agent.core.credentials import Keyring
from test_agent.core.errors import SetupError
from test_agent.core.files import write_file
from test_agent.core.settings import Settings
from test_agent.kinds.drill.suite_file import DrillSuite, Injection


def keyring_of(suite: DrillSuite, settings: Settings) -> Keyring:
    return Keyring(settings.credentials, suite.credentials)


def environment_of(suite: DrillSuite, settings: Settings) -> dict[str, str]:
    keyring = keyring_of(suite, settings)
    injected = {each.target: keyring.get(each.credential).field(each.field) for each in suite.variables}
    if name := next((name for name, value in injected.items() if "\0" in value), None):
        raise SetupError(f"the credential for {name} holds a NUL, which no variable can")
    return {**settings.environ, **suite.environment, **injected}


def content_of(file: Injection, keyring: Keyring) -> str:
    """A field goes in as it is. Without one, `format` says how all the fields are written."""
    credential = keyring.get(file.credential)
    if file.field or file.format in ("raw", "json") or not credential.fields:
        return credential.field(file.field)
    if file.format == "yaml":
        return yaml_file.dumps(json.loads(credential.text))
    return "".join(f"{name}={shlex.quote(value)}\n" for name, value in credential.fields.items())


@contextmanager
def injected(path: Path, content: str, mode: int) -> Iterator[None]:
    """What was there waits beside it, with a mark that says which content is ours. A killed run leaves both."""
    aside, mark = (path.with_name(f".{path.name}.{word}-test-agent") for word in ("before", "from"))
    made = [folder for folder in path.parents if not os.path.lexists(folder)]
    if os.path.isdir(path):
        raise SetupError(f"cannot inject a credential at {path}, which is a folder")
    try:
        if mark.exists() and path.is_file() and _digest(path.read_bytes()) == mark.read_text():
            path.unlink()
        if os.path.lexists(path):
            if os.path.lexists(aside):
                raise SetupError(f"a run that was killed left {aside}, and {path.name} has changed since; keep one")
            path.rename(aside)
    except OSError as error:
        raise SetupError(f"cannot inject a credential at {path}: {error.strerror}") from None
    try:
        data = content.encode(errors="surrogateescape")
        write_file(mark, _digest(data), mode=0o600)
        write_file(path, data, mode=mode)
        yield
    finally:
        try:
            if os.path.lexists(aside):
                aside.replace(path)
            elif mark.exists():  # with neither, another run has tidied up
                path.unlink(missing_ok=True)
            with suppress(FileNotFoundError, NotADirectoryError):
                mark.unlink()
        except OSError as error:
            raise SetupError(f"cannot take the credential away from {path}: {error.strerror}") from None
        for folder in made:
            with suppress(OSError):
                folder.rmdir()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
