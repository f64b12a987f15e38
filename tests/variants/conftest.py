"""What the tests of `mutate` and `perturb` share."""

import json
import sys
from pathlib import Path

import pytest
from harness import free_port


@pytest.fixture
def stock_app():
    """Its URL, and a function that gives it as a service."""
    port = free_port()

    def service(*database):
        command = [sys.executable, "-S", str(Path(__file__).with_name("stock_app.py")), str(port), *database]
        return f'[[services]]\nname = "stock"\ncommand = {json.dumps(command)}\nready = {{ port = {port} }}\n'

    return f"http://127.0.0.1:{port}", service
