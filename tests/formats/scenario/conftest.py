import json
import sys

import pytest
from harness import REPOSITORY, free_port


@pytest.fixture
def app(suite):
    """Declares the notes app as a service, with more for `[scenarios]`, and gives its address."""
    port = free_port()

    def declare(more=""):
        command = json.dumps([sys.executable, "-S", str(REPOSITORY / "tests/notes_app.py"), str(port)])
        service = f'[[services]]\ncommand = {command}\nenv = {{ APP_DB = "own.db" }}\nready = {{ port = {port} }}'
        suite.with_chromium(f'{service}\n[scenarios]\nbase_url = "http://localhost:{port}"\ndb = "own.db"\n{more}')
        return f"http://127.0.0.1:{port}"

    declare()
    return declare
