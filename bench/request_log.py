"""Time a page with 100 resources in Lightpanda, with and without the request log."""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click
from ratios import COMMAND, compare, rounds_option, timed

RESOURCES, FIXTURES, SERVICE = 100, 8081, 8082
# It keeps its connections open and has a deep backlog, so that the proxy is what gets timed.
SERVER = f"from aiohttp import web; app = web.Application(); app.router.add_static('/', 'fixtures'); web.run_app(app, host='127.0.0.1', port={SERVICE})"  # noqa: E501


@contextmanager
def suite_of(port: int) -> Iterator[Path]:
    """Both replays load the page, and only `logged` has a log."""
    url = f"http://127.0.0.1:{port}/index.html"
    script = f'const page = new Page(); await page.goto("{url}"); return [page.evaluate("window.loaded")]'
    check = f'assert = [{{ request = "GET /*.js", times = {RESOURCES} }}]'
    service = f"[[services]]\ncommand = {json.dumps([sys.executable, '-c', SERVER])}\nready = {{ port = {port} }}\n"
    files = {
        "fixtures/index.html": "".join(f'<script src="{number}.js"></script>' for number in range(RESOURCES)),
        **{f"fixtures/{n}.js": f"window.loaded = (window.loaded || 0) + 1 // {'x' * 5000}" for n in range(RESOURCES)},
        **{f"scripts/{name}.js": script for name in ("plain", "logged")},
        **{f"golden/{name}.json": f'["{RESOURCES}"]' for name in ("plain", "logged")},
        "test-agent.toml": f'[case."replay/logged"]\n{check}\n{service if port == SERVICE else ""}',
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        yield Path(folder)


@click.command(help=__doc__)
@rounds_option
def main(rounds: int) -> None:
    for where, port in (("fixtures", FIXTURES), ("a service", SERVICE)):
        with suite_of(port) as suite:
            for loads in (1, 20):
                logged, plain = (
                    partial(timed, [COMMAND, "--repeat", str(loads), f"replay/{name}"], suite)
                    for name in ("logged", "plain")
                )
                compare(f"{loads} × {RESOURCES} resources of {where}, logged,", logged, {"no log": plain}, 3 * rounds)


if __name__ == "__main__":
    main()
