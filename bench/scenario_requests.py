"""The bytes that each scenario of the Django example sends to its model, against those of an earlier commit."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import click
from agent_replays import COMMAND, EXAMPLES

REPOSITORY = EXAMPLES.parent


def requests_of(source: Path, suite: Path, scenario: str) -> list[bytes]:
    """Its turn script plays a live model, behind a server that keeps each request."""
    env = os.environ | {
        "PYTHONPATH": str(source),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    bodies = []

    class Keeper(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            with urllib.request.urlopen(model_url + self.path, bodies[-1]) as answer:
                self.send_response(answer.status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(answer.read())

        def log_message(self, *_: object) -> None:
            pass

    serve = [COMMAND, "model", "--turns", f"scripts/turns/scenario/{scenario}.json"]
    with (
        subprocess.Popen(serve, cwd=suite, env=env, stdout=subprocess.PIPE, text=True) as model,
        HTTPServer(("127.0.0.1", 0), Keeper) as keeper,
    ):
        assert model.stdout
        model_url = model.stdout.readline().strip()
        threading.Thread(target=keeper.serve_forever, daemon=True).start()
        env |= {
            "LP_PROVIDER": "openai_compatible",
            "LP_MODEL": "m",
            "LP_BASE_URL": f"http://127.0.0.1:{keeper.server_port}",
        }
        try:
            run = [COMMAND, "live", "--retries", "0", f"scenarios/{scenario}.md"]
            subprocess.run(run, cwd=suite, env=env, check=True, capture_output=True)
        finally:
            keeper.shutdown()
            model.terminate()
    return bodies


def schema_bytes(bodies: list[bytes]) -> int:
    return max(len(json.dumps(json.loads(body)["tools"], separators=(",", ":"))) for body in bodies)


@click.command()
@click.option(
    "--against", default="03cace1", show_default=True, help="Its scenarios and turn scripts are used for both."
)
def main(against: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", against], cwd=REPOSITORY, check=True, capture_output=True)
        subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
        suite = Path(folder, "examples/django-admin")
        for scenario in sorted(path.stem for path in suite.glob("scenarios/*.md")):
            old, new = (requests_of(source, suite, scenario) for source in (Path(folder), REPOSITORY))
            before, now = sum(map(len, old)), sum(map(len, new))
            schemas = f"schemas {schema_bytes(new):,} against {schema_bytes(old):,}"
            click.echo(f"{scenario}: {now / before:.2f}× ({now:,} against {before:,} bytes; {schemas})")


if __name__ == "__main__":
    main()
