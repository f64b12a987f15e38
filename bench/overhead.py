"""Time test-agent's own work: start-up, plugins and `mutate`, and with a trivial agent, large diffs and many cases."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click
import replay
from ratios import COMMAND, ENV, HERE, compare, rounds_option, timed

# Its result is the script itself.
AGENT = '#!/bin/sh\nif [ "$1" = version ]; then echo 1.0.2; else exec cat "$2"; fi\n'
PEAK = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
PEAK += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
MAIN = "from test_agent.__main__ import main; main()"
NO_SEARCH = "from test_agent.config import installed_plugins as it; it.installed_plugins = list; "


@contextmanager
def suite_of(results: list[Any], golden: Any) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder)
        for name in ("scripts", "golden"):
            (suite / name).mkdir()
        (suite / "agent").write_text(AGENT)
        (suite / "agent").chmod(0o755)
        for number, result in enumerate(results):
            (suite / f"scripts/{number}.js").write_text(json.dumps(result))
            (suite / f"golden/{number}.json").write_text(json.dumps(golden, indent=2, sort_keys=True))
        yield suite


def start_up(rounds: int) -> None:
    baseline = {"import click": partial(timed, [sys.executable, "-c", "import click"], HERE.parent)}
    for word in ("--help", "list"):
        compare(word, partial(timed, [COMMAND, word], HERE.parent), baseline, 10 * rounds)


def plugins(rounds: int, before: Path | None) -> None:
    """The search goes through all packages of this environment. Only `before` also does without pluggy."""
    with replay.suite_of(1, frozen=False) as suite, tempfile.TemporaryDirectory() as scratch:

        def one_replay(code: str, *path: Path) -> float:
            folders = os.pathsep.join(map(str, path))
            return timed([sys.executable, "-c", code, "deterministic"], suite, PYTHONPATH=folders)

        ours, site = HERE.parent, Path(scratch, "site")
        source = shutil.copytree(ours / "examples/plugin", Path(scratch, "source"))  # pip builds in place
        pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
        timed([*pip, "--target", str(site), str(source)], suite)
        plain = partial(one_replay, MAIN, ours)
        baselines = {"no search for plugins": partial(one_replay, NO_SEARCH + MAIN, ours)}
        if before:
            baselines[before.name] = partial(one_replay, MAIN, before)
        compare("1 replay", plain, baselines, 10 * rounds)
        compare("1 replay with a plugin installed", partial(one_replay, MAIN, ours, site), {"none": plain}, 10 * rounds)


def mutants(rounds: int) -> None:
    """On the repository's own suite."""
    baseline = {"the deterministic layer": partial(timed, [COMMAND, "deterministic"], HERE.parent)}
    compare("mutate", partial(timed, [COMMAND, "mutate"], HERE.parent), baseline, rounds)


def item(number: int, words: int) -> dict[str, Any]:
    return {"id": number, "title": f"Story {number}", "text": "word " * words, "tags": ["a", "b"], "score": number % 97}


def diffs(rounds: int) -> None:
    large, many = [item(number, 24) for number in range(20_000)], [item(number, 1) for number in range(20_000)]
    changed = [*large[:9000], {**large[9000], "title": "Changed"}, *large[9001:]]
    for work, golden, result in (
        ("One change in a 5 MB golden", large, changed),
        ("One insertion into 20,000 items", many, [item(-1, 1), *many]),
    ):
        with suite_of([result], golden) as suite:
            agent = str(suite / "agent")
            shown = subprocess.run([COMMAND], cwd=suite, env=ENV | {"LPD": agent}, capture_output=True, check=False)
            if shown.stdout.count(b"\n    .") != 1:
                raise click.ClickException(f"that was not shown as one change:\n{shown.stdout.decode()}")
            jq = ["bash", "-c", "diff <(jq -S . golden/0.json) <(jq -S . scripts/0.js)"]
            baseline = {"jq -S and diff": partial(timed, jq, suite, 1)}
            compare(work, partial(timed, [COMMAND], suite, 1, LPD=agent), baseline, 3 * rounds)


def many_cases(rounds: int) -> None:
    def per_case(suite: Path, cases: int) -> float:
        return timed([COMMAND], suite, LPD=str(suite / "agent")) / cases

    with suite_of([[1]] * 10_000, [1]) as large, suite_of([[1]] * 1000, [1]) as small:
        baseline = {"one of 1,000": partial(per_case, small, 1000)}
        compare("A case of 10,000", partial(per_case, large, 10_000), baseline, max(1, rounds // 2))
        env = ENV | {"LPD": str(large / "agent")}
        peak = int(
            subprocess.check_output(
                [sys.executable, "-c", PEAK, COMMAND], cwd=large, env=env, stderr=subprocess.DEVNULL
            )
        )
        click.echo(f"{'Memory for 10,000 cases':<60}  {peak / (2**20 if sys.platform == 'darwin' else 2**10):.0f} MB")


@click.command(help=__doc__)
@rounds_option
@click.option(
    "--before",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A checkout of an earlier commit, to time one replay against.",
)
def main(rounds: int, before: Path | None) -> None:
    for part in (start_up, partial(plugins, before=before), mutants, diffs, many_cases):
        part(rounds)


if __name__ == "__main__":
    main()
