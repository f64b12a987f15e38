"""The tutorial, followed as it is written: its files are saved, its commands run, and its outputs compared."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness import COMMAND, REPOSITORY, require_program, sealed, wait_for

TUTORIAL = REPOSITORY / "docs/tutorial.md"
# These need a package index. The environment of the tests stands in for them.
INSTALLING = ("python3 -m venv ", "source .venv/", "pip install ")
GIT_IDENTITY = "[user]\nname = Reader\nemail = reader@example.com\n"


@dataclass(frozen=True)
class Block:
    """A code block, and the paragraph that leads into it."""

    lead: str
    language: str
    text: str


def blocks_of(page):
    found = re.findall(r"(?ms)(.*?)^```(\w*)\n(.*?)^```\n", page)
    return [Block(before.strip().split("\n\n")[-1], language, text) for before, language, text in found]


def pattern_of(shown):
    """A shown line as a regex. Only its time, its tokens and what `…` stands for may vary."""
    parts = re.split(r"…|(?<=\()[\d.]+(?= s)|[\d,]+(?= tokens)", shown)
    return ".+".join(map(re.escape, parts))


def missing(shown, printed):
    """The first shown line that was not printed in its turn, or None."""
    rest = iter(printed.splitlines())
    for line in shown.splitlines():
        if not any(re.fullmatch(pattern_of(line), each) for each in rest):
            return line
    return None


class Terminal:
    """One shell, so that its folder, its variables and `$!` last from one command to the next."""

    def __init__(self, shell, screen):
        self._shell, self._screen, self._start = shell, screen, 0
        self.folder = None

    @property
    def printed(self):
        """Since the last `clear`."""
        return self._screen.read_bytes()[self._start :].decode(errors="replace")

    def clear(self):
        self._start = self._screen.stat().st_size

    def run(self, command):
        status = self._screen.with_name("status")
        status.write_text("")
        # Its standard input is not the shell's, where it would read the next command.
        self._shell.stdin.write(f"{{ {command}\n}} </dev/null; echo $? $PWD >'{status}'\n")
        self._shell.stdin.flush()
        wait_for(lambda: status.read_text().endswith("\n"))
        code, folder = status.read_text().strip().split(" ", 1)
        self.folder = Path(folder)
        return int(code)

    def expect(self, shown, in_background):
        if in_background:
            wait_for(lambda: self.printed.endswith("\n"))
        assert missing(shown, self.printed) is None, self.printed


@contextmanager
def terminal_in(suite):
    """It has a network of its own, so the tutorial's fixed ports are free whatever other tests do."""
    home, screen = suite.outside / "home", suite.outside / "screen"
    home.mkdir()
    (home / ".gitconfig").write_text(GIT_IDENTITY)
    env = suite.env | {"HOME": str(home), "PATH": f"{Path(COMMAND).parent}:{suite.env['PATH']}"}
    with screen.open("ab") as output:
        streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output}
        command = [*sealed(), require_program("bash")]
        with subprocess.Popen(command, cwd=home, env=env, text=True, start_new_session=True, **streams) as shell:
            try:
                yield Terminal(shell, screen)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)


def run_commands(terminal, block):
    stated = re.search(r"exits with (\d+)", block.lead)
    terminal.clear()
    for command in block.text.splitlines():
        if not command.startswith(INSTALLING):
            assert terminal.run(command) == (int(stated[1]) if stated else 0), f"{command}\n{terminal.printed}"


def edit_file(folder, block):
    told = re.fullmatch(r"(Save this as|Add this to the end of|Make this change in) `(.+)`:", block.lead)
    assert told, f"the tutorial does not say what to do with:\n{block.text}"
    how, path = told[1], folder / told[2]
    if how == "Save this as":
        assert not path.exists()
        path.write_text(block.text)
    elif how == "Add this to the end of":
        path.write_text(path.read_text() + block.text)
    else:
        old, new = ("".join(re.findall(rf"(?m)^[{sign}](.*\n)", block.text)) for sign in "-+")
        assert path.read_text().count(old) == 1
        path.write_text(path.read_text().replace(old, new))


def test_the_tutorial_works_as_written(suite):
    require_program("git")
    blocks = blocks_of(TUTORIAL.read_text())
    assert {"sh", "text", "yaml", "diff"} <= {block.language for block in blocks}
    with terminal_in(suite) as terminal:
        for previous, block in zip([None, *blocks], blocks, strict=False):
            if block.language == "sh":
                run_commands(terminal, block)
            elif block.language == "text":
                terminal.expect(block.text, in_background=previous.text.endswith("&\n"))
            else:
                edit_file(terminal.folder, block)

        # What was committed is enough for the pull request's job.
        workflow = (terminal.folder / ".github/workflows/e2e-test.yml").read_text()
        (job,) = re.findall(r"run: (test-agent .*)", workflow)
        terminal.clear()
        assert terminal.run(f"git clone . ../ci && cd ../ci && RUNNER_TEMP=$TMPDIR && {job}") == 0, terminal.printed
        assert "PASS: task/buy-mugs@recorded" in terminal.printed
