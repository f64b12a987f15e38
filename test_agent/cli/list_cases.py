"""`list`."""

from collections.abc import Sequence
from pathlib import Path

import click

from test_agent.api.suite import choose_cases
from test_agent.cli.options import selection_options
from test_agent.reporters.console import Console


@click.command("list")
@selection_options
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@click.pass_obj
def list_cases(
    console: Console, /, paths: Sequence[str], suite: Path, texts: Sequence[str], tags: Sequence[str], as_json: bool
) -> int:
    settings, cases = choose_cases(console, suite, (paths, texts, tags))
    width = min(60, max(len(case.id) for case in cases))
    rows = []
    for case in cases:
        source = str(case.source.relative_to(settings.root))
        facts = {"id": case.id, "kind": case.kind, "layer": case.layer, "tags": case.tags, "source": source}
        rows.append({**facts, "line": case.line, **case.facts})
        if not as_json:
            console.say(
                "", f"{case.id:<{width}}  {case.layer:<13}  {source}:{case.line}  {', '.join(case.tags)}".rstrip()
            )
    if as_json:
        console.json(rows)
    return 0
