import time
from urllib.parse import parse_qs, urlsplit

import pytest
from harness import http_server


@pytest.fixture
def served(suite):
    """The pages of a site that the suite's drills use. Its other paths answer as their query says, with the request."""
    pages = {}

    def answer(request):
        parts = urlsplit(request.path)
        asked = {name: values[0] for name, values in parse_qs(parts.query).items()}
        time.sleep(float(asked.pop("wait", 0)))
        if parts.path in pages:
            request.reply(pages[parts.path].encode(), headers={"Content-Type": "text/html; charset=utf-8"})
        else:
            status = int(asked.pop("status", 200))
            request.reply(dict(request.headers), status, {"Content-Type": "application/json", **asked})

    with http_server(answer) as server:
        server.pages = pages
        suite.with_chromium()
        suite.drill_suite(base_url=server.url)
        yield server
