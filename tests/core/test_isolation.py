import asyncio
import subprocess
import sys

import pytest

from test_agent.core.errors import SetupError
from test_agent.core.isolation import isolated


def test_a_python_that_needs_its_library_path_starts_and_keeps_no_variable(tmp_path, monkeypatch):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\n[ "$LD_LIBRARY_PATH" = /its/own ] || exit 127\nexec {sys.executable} "$@"')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setenv("LD_LIBRARY_PATH", "/its/own")
    assert asyncio.run(isolated(subprocess.getoutput, "echo [$LD_LIBRARY_PATH]", timeout=30)) == "[]"
    monkeypatch.delenv("LD_LIBRARY_PATH")
    with pytest.raises(SetupError, match="does not start"):
        asyncio.run(isolated(subprocess.getoutput, "true", timeout=30))
