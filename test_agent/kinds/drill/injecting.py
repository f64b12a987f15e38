"""Handing a suite's credentials to its commands, as variables and as files."""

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
    """Beside it waits what was there, or else a mark that nothing was. If this run is killed, the next finds that."""
    aside, mark = (path.with_name(f".{path.name}.{word}-test-agent") for word in ("before", "from"))
    made = [folder for folder in path.parents if not os.path.lexists(folder)]
    if os.path.isdir(path):
        raise SetupError(f"cannot inject a credential at {path}, which is a folder")
    try:
        if os.path.lexists(aside) or mark.exists():
            path.unlink(missing_ok=True)
        elif os.path.lexists(path):
            path.rename(aside)
        else:
            write_file(mark, "")
    except OSError as error:
        raise SetupError(f"cannot inject a credential at {path}: {error.strerror}") from None
    try:
        write_file(path, content, mode=mode)
        yield
    finally:
        try:
            if os.path.lexists(aside):
                aside.replace(path)
            elif mark.exists():  # with neither, another run has tidied up
                path.unlink(missing_ok=True)
                mark.unlink()
        except OSError as error:
            raise SetupError(f"cannot take the credential away from {path}: {error.strerror}") from None
        for folder in made:
            with suppress(OSError):
                folder.rmdir()
