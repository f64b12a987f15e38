"""The options that commands share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click

from test_agent.api.options import MOST_REPEATS, MOST_RETRIES, cores, read_shard
from test_agent.core import values
from test_agent.core.keys import Reader
from test_agent.core.lazy import Lazy
from test_agent.core.registry import Registry
from test_agent.core.runs import read_gate_rule
from test_agent.core.settings import DEFAULT_TARGET
from test_agent.reporters.registry import FORMATS

F = TypeVar("F", bound=Callable[..., Any])
_complete_paths, _complete_tags = Lazy("cli.completion:complete_paths"), Lazy("cli.completion:complete_tags")


def _together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def checked_by(reader: Reader) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """A flag is read as its setting is."""

    def callback(_: click.Context, __: click.Parameter, value: Any) -> Any:
        try:
            return None if value is None else reader(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def require_among(flag: str, names: Iterable[str], known: Iterable[str]) -> None:
    """For a flag that takes a plugin's names too, which click cannot know while it parses."""
    try:
        for name in names:
            click.Choice(list(known)).convert(name, None, None)
    except click.BadParameter as error:
        raise click.BadParameter(error.message, param_hint=f"'{flag}'") from None


def name_option(flag: str, name: str, registry: Registry[Any], help: str, **more: Any) -> Callable[[F], F]:
    """Its command checks the value with `require_among`, once it has read the suite."""

    def complete(_: click.Context, __: click.Parameter, start: str) -> list[str]:
        return [each for each in registry.built_in if each.startswith(start)]

    metavar = f"[{'|'.join(registry.built_in)}|NAME]"
    return click.option(flag, name, metavar=metavar, help=help, shell_complete=complete, **more)


def _seal(context: click.Context, __: click.Parameter, sealed: bool) -> bool:
    """While the arguments are read, no thread has started yet."""
    if sealed and not context.resilient_parsing:  # as for completion
        from test_agent.cli.network_namespace import seal

        seal()
    return sealed


FOLDER = click.Path(file_okay=False, readable=False, path_type=Path)

suite_option = click.option("--suite", type=FOLDER, default=".", metavar="DIR", help="The suite. [default: .]")
sealed_option = click.option(
    "--sealed", is_flag=True, callback=_seal, help="Run with loopback only, in a network namespace."
)
filter_options = _together(
    suite_option,
    click.option("-k", "texts", multiple=True, metavar="TEXT", help="Only cases whose id contains this text."),
    click.option(
        "--tag", "tags", multiple=True, metavar="TAG", help="Only cases with this tag.", shell_complete=_complete_tags
    ),
)
selection_options = _together(
    click.argument("paths", nargs=-1, metavar="[PATH]...", shell_complete=_complete_paths), filter_options
)
target_option = click.option(
    "--target", default=DEFAULT_TARGET, metavar="NAME", help="One of [targets]. [default: [agent] itself]"
)
run_options = _together(
    click.option(
        "-j", "--jobs", type=click.IntRange(1), default=cores, metavar="N", help="Cases at a time. [default: cores]"
    ),
    click.option(
        "--timeout",
        type=float,
        callback=checked_by(values.seconds),
        metavar="S",
        help="Time limit of each step of a case.",
    ),
    click.option("--out", type=FOLDER, metavar="DIR", help="The run's folder. [default: under .test-agent/runs/]"),
    sealed_option,
    click.option("--no-setup", is_flag=True, help="The stack is up already: start and stop nothing."),
)
baseline_option = click.option(
    "--baseline", type=click.Path(), metavar="RUN", help="Compare with this run. [default: each case's last]"
)


def report_option(name: str) -> Callable[[F], F]:
    path = click.Path(dir_okay=False, readable=False, path_type=Path)
    return click.option(f"--{name}", type=path, metavar="FILE", help=f"Also write {FORMATS[name]}.")


def read_report(value: str) -> tuple[str, Path]:
    name, _, file = value.partition("=")
    if not name or not file or Path(file).is_dir():
        raise ValueError("must be NAME=FILE, such as csv=results.csv")
    return name, Path(file)


def report_files(flags: dict[str, Any]) -> dict[str, Path]:
    """It takes the flags that ask for reports away, and gives the file for each reporter."""
    files = {name: path for name in FORMATS if (path := flags.pop(name, None))}
    for name, path in flags.pop("report"):
        if name in files:
            raise click.UsageError(f"The report {name} is asked for twice.")
        files[name] = path
    return files


named_report_option = click.option(
    "--report",
    multiple=True,
    callback=checked_by(lambda given: list(map(read_report, given))),
    metavar="NAME=FILE",
    help="Also write the report of a plugin.",
)
report_options = _together(*map(report_option, FORMATS), named_report_option)
direct_option = click.option("--direct", is_flag=True, help="Give the agent the real key, and bypass the gateway.")
review_options = _together(
    click.option("-y", "--yes", is_flag=True, help="Write without asking."),
    click.option("--dry-run", is_flag=True, help="Only show; exit 1 if anything would change."),
)
fail_fast_option = click.option("--fail-fast", is_flag=True, help="Stop at the first failure.")
retries_option = click.option(
    "--retries", type=click.IntRange(0, MOST_RETRIES), metavar="N", help="Retries after a failure."
)
# Those of `all`, `deterministic` and `live`.
layer_options = _together(
    selection_options,
    click.option("--failed", is_flag=True, help="Only cases that failed last, or were left unjudged."),
    click.option("--shard", callback=checked_by(read_shard), metavar="I/N", help="Only the Ith of N parts."),
    target_option,
    run_options,
    fail_fast_option,
    retries_option,
    click.option(
        "--repeat", type=click.IntRange(1, MOST_REPEATS), metavar="N", help="Run each case N times, for its pass rate."
    ),
    click.option("--min-pass", type=click.IntRange(1), metavar="K", help="How many of those must pass. [default: N]"),
    click.option(
        "--gate",
        callback=checked_by(read_gate_rule),
        metavar="RULE",
        help="Judge the live cases by `regression`, or by a share such as 90%.",
    ),
    click.option("--require-live", is_flag=True, help="Without a model, exit 2 instead of skipping live cases."),
    direct_option,
    click.option("--triage", is_flag=True, help="Ask a model for its opinion on each failure."),
    baseline_option,
    report_options,
)
# Those of `mutate` and `perturb`.
variant_options = _together(
    selection_options,
    click.option("--seed", type=int, default=0, metavar="N", help="The same seed gives the same changes. [default: 0]"),
    target_option,
    run_options,
    report_option("html"),
    named_report_option,
)


def flags_with_a_value() -> set[str]:
    """Among the options of `all`."""
    params = layer_options(click.Command(None)).params
    return {flag for param in params if isinstance(param, click.Option) and not param.is_flag for flag in param.opts}
