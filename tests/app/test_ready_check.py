import tomllib
from pathlib import Path

import pytest

from test_agent.app.ready_check import read_ready
from test_agent.core.errors import Diagnostics
from test_agent.core.settings import Ready
from test_agent.core.values import Document
from test_agent.core.yaml_file import parse

URL = "http://shop:81/up"
AT_URL = Ready(host="shop", port=81, url=URL, contains=None, timeout=30)
AT_PORT = Ready(host="127.0.0.1", port=81, url=None, contains=None, timeout=30)
TYPED_URL = AT_URL._replace(stable_count=3, interval=2)
TYPED_PORT = AT_PORT._replace(host="localhost", stable_count=3, interval=2)


def read(line):
    """A line of the settings or of a drill suite: its check, its errors and its warnings."""
    found = Diagnostics()
    if line.startswith("ready ="):
        raw, document = tomllib.loads(line), Document(Path("test-agent.toml"), lambda keys: 1, found)
    else:
        raw, document = parse(line, Path("suite.yaml"), found)
    ((name, value),) = raw.items()
    ready = read_ready(document, value, (name,))
    return ready, [error.what for error in found.errors], [warning.what for warning in found.warnings]


@pytest.mark.parametrize(
    ("line", "ready"),
    [
        ("ready = { port = 81 }", AT_PORT),
        (f"ready = {{ url = '{URL}' }}", AT_URL),
        (f"ready = {{ url = '{URL}', contains = '(', timeout = 2.5 }}", AT_URL._replace(contains="(", timeout=2.5)),
        (
            f"ready = {{ url = '{URL}', pattern = 'a+', stable_count = 2 }}",
            AT_URL._replace(pattern="a+", stable_count=2),
        ),
        ("ready = { type = 'port', port = 81 }", TYPED_PORT),
        ("ready_check: { port: 81 }", AT_PORT),
        ("ready_check: { type: port, port: '81' }", TYPED_PORT),
        ("ready_check: { type: port, port: 81, timeout: 0, interval: 0, stable_count: 0, host: '' }", TYPED_PORT),
        (f"ready_check: {{ type: port, port: 81, url: '{URL}', pattern: '(' }}", TYPED_PORT),
        (
            "ready_check: { type: port, port: 81, host: db, timeout: 5, interval: .5, stable_count: 1 }",
            TYPED_PORT._replace(host="db", timeout=5, interval=0.5, stable_count=1),
        ),
        (f"ready_check: {{ type: http, url: '{URL}', port: 0, host: db, pattern: , timeout: }}", TYPED_URL),
        (f"ready_check: {{ type: http, url: '{URL}', pattern: a+ }}", TYPED_URL._replace(pattern="a+")),
        (f"ready_check: {{ type: http, url: '{URL}', contains: up }}", TYPED_URL._replace(contains="up")),
        (
            "ready_check: { type: output_contains, pattern: '(', host: db }",
            TYPED_PORT._replace(host="127.0.0.1", port=None, contains="("),
        ),
        ("ready_check:", None),
        ("ready_check: {}", None),
        ("ready_check: ''", None),
    ],
)
def test_a_check_is_read(line, ready):
    assert read(line) == (ready, [], [])


@pytest.mark.parametrize("kind", ["port", "http"])
def test_the_port_that_astonish_writes_for_none_is_a_warning(kind):
    assert read(f"ready_check: {{ type: {kind}, port: 0 }}") == (None, [], ["this ready_check checks nothing"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ready = {}", "ready needs either a url"),
        ("ready = false", "expected keys with values here"),
        ("ready = { port = 0 }", "ready needs either a url"),
        ("ready = { port = 65536 }", "port must be a whole number"),
        ("ready = { port = 81, contains = 'up' }", "ready needs either a url"),
        ("ready = { port = 81, pattern = 'up' }", "ready needs either a url"),
        ("ready = { port = 81, url = '' }", "url must be a URL"),
        (f"ready = {{ url = '{URL}', port = 81 }}", "ready needs either a url"),
        (f"ready = {{ url = '{URL}', host = 'db' }}", "ready needs either a url"),
        (f"ready = {{ url = '{URL}', contains = '' }}", "contains must be text"),
        (f"ready = {{ url = '{URL}', pattern = '' }}", "pattern must be text"),
        (f"ready = {{ url = '{URL}', contains = 'a', pattern = 'b' }}", "ready takes either contains or pattern"),
        ("ready = { type = 'port', port = 0 }", "a ready of type port needs a port"),
        (f"ready = {{ type = 'port', port = 81, url = '{URL}' }}", "a ready of type port does not use url"),
        ("ready_check: { pattern: up }", "ready_check needs either a url"),
        ("ready_check: { port: 0 }", "ready_check needs either a url"),
        ("ready_check: { port: 81, url: }", "url must be a URL"),
        ("ready_check: { type: , port: 81 }", "type names an unknown ready check"),
        ("ready_check: { type: htp }", "did you mean 'http'?"),
        ("ready_check: { type: http, url: '', port: 81 }", "a ready_check of type http needs a url"),
        ("ready_check: { type: output_contains, pattern: }", "of type output_contains needs a pattern"),
        ("ready_check: { type: port, port: 81, contains: up }", "of type port does not use contains"),
        ("ready_check: { type: port, port: 81, url: shop }", "url must be a URL"),
        ("ready_check: { type: port, port: 81, hots: }", "unknown key 'hots'"),
        (f"ready_check: {{ type: http, url: '{URL}', contains: }}", "contains must be text"),
        (f"ready_check: {{ type: http, url: '{URL}', pattern: '(' }}", "pattern has a bad regex"),
    ],
)
def test_a_check_that_would_check_less_than_it_says_is_an_error(line, message):
    ready, (error,), warnings = read(line)
    assert message in error
    assert (ready, warnings) == (None, [])
