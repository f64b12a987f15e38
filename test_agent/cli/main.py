"""The `test-agent` command: its subcommands, and the one place where an error becomes an exit code."""

import gc
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NoReturn

import click

from test_agent import __version__
from test_agent.cli.invocation import Invocation
from test_agent.cli.registry import load_command, placeholders
from test_agent.cli.signals import raise_on_stop_signals
from test_agent.core.errors import Interrupted, SetupError, nearest
from test_agent.core.plugin_output import PLUGIN_THREAD, DivertingStream
from test_agent.core.redaction import Secrets, secrets_among, without_switches
from test_agent.reporters.console import Console

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


_OWN_FLAGS = ("-h", "--help", "--version")


def _first_argument(args: Sequence[str]) -> int:
    """The index of the first word that is neither an option nor its value."""
    at = 0
    while at < len(args) and args[at].startswith("-"):
        at += 2 if _takes_a_value(args[at]) else 1
    return at


def _takes_a_value(flag: str) -> bool:
    if flag in _OWN_FLAGS:
        return False
    from test_agent.cli.options import flags_with_a_value

    return flag in flags_with_a_value()


@contextmanager
def _handling_an_early_end(invocation: Invocation) -> Iterator[None]:
    try:
        yield
    except click.exceptions.Exit:  # after --help
        raise
    except (Exception, Interrupted) as error:
        if invocation.writes_a_run:
            from test_agent.cli.early_end import end_early

            with suppress(SetupError, OSError):  # the first error is the one to show
                end_early(invocation, error)
        raise


class _Commands(click.Group):
    """A command's name may follow its options. Without one, the arguments are for `all`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = _first_argument(args)
        word = args[at] if at < len(args) else ""
        if word in self.commands:
            args = [word, *args[:at], *args[at + 1 :]]
        elif ctx.resilient_parsing:  # for completion, which offers the commands while there is no word yet
            args = ["all", *args] if args else args
        elif word[:1].isalpha() and not os.path.exists(word) and (meant := nearest(word, self.commands, 0.75)):
            with _handling_an_early_end(Invocation(ctx.obj, meant, [*args[:at], *args[at + 1 :]])):
                raise click.UsageError(f"No such command {word!r}. Did you mean {meant!r}?", ctx)
        elif not args or args[0] not in _OWN_FLAGS:
            args = ["all", *args]
        if args:
            Invocation(ctx.obj, args[0], args[1:]).become_current(ctx)
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, load_command(name) if name else None, rest

    def invoke(self, ctx: click.Context) -> Any:
        with _handling_an_early_end(Invocation.current()):
            return super().invoke(ctx)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        of_all = load_command("all").shell_complete(ctx, incomplete) if incomplete.startswith("-") else []
        return list({item.value: item for item in (*of_all, *super().shell_complete(ctx, incomplete))}.values())


@click.group(cls=_Commands, commands=placeholders(), context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="test-agent")
def commands() -> None:
    """A regression suite for LLM-driven browser agents. Without a command, it runs `all`.

    Exit codes: 0 all passed; 1 a case failed; 2 the run could not be made or judged.
    """


def _divert_what_plugins_print(console: Console) -> None:
    """It is redacted and goes to the standard error, so it cannot pass for a verdict or break our JSON."""

    def show(plugin: str, text: str) -> None:
        of_the_variables = Secrets(secrets_among(without_switches(os.environ, os.environ)))  # before any settings
        text = of_the_variables.redact(console.secrets.redact(text))
        console.say("", f"The plugin {plugin} printed:", text.splitlines(), err=True)

    sys.stdout, sys.stderr = (stream and DivertingStream(stream, show) for stream in (sys.stdout, sys.stderr))


def _has_left_a_plugin_behind() -> bool:
    """The thread of a call that has given its result may need a moment to end."""
    for thread in threading.enumerate():
        if thread.name == PLUGIN_THREAD:
            thread.join(0.2)
            if thread.is_alive():
                return True
    return False


def main() -> NoReturn:
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        # Tasks become arguments and ids become file names, in any script and whatever the locale.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # Imports make no garbage, and looking for it every 700 objects is a tenth of a short run.
    gc.set_threshold(100_000)
    console = Console(os.environ)
    _divert_what_plugins_print(console)
    raise_on_stop_signals()
    try:
        code = commands.main(prog_name="test-agent", standalone_mode=False, obj=console)
    except click.ClickException as error:
        console.usage_error(error)
        code = 2
    except SetupError as error:
        console.error(error)
        code = 2
    except OSError as error:  # such as a full disk
        console.error(SetupError(str(error)))
        code = 2
    except Interrupted as interruption:
        code = interruption.exit_code
    except SystemExit as leaving:  # click's, after completion or a closed pipe; 1 would mean that a case failed
        code = 2 if leaving.code else 0
    except Exception:
        import traceback

        # Python's own exit code would be 1, which means that a case failed.
        console.say("error", "this is a bug in test-agent", traceback.format_exc().splitlines(), err=True)
        code = 2
    if console.lost:
        console.error(console.lost)
        code = code or 2
    if _has_left_a_plugin_behind():  # Python's own exit would wait for any executor in which that call is stuck
        os._exit(code or 0)
    gc.freeze()  # spares the last collection at exit
    sys.exit(code)
