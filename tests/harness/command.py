"""What a run of the real command gives back."""

import os
import re
from dataclasses import dataclass


@dataclass
class CommandResult:
    code: int
    out: str
    err: str

    def __str__(self):
        return f"exit {self.code}\n{self.out}\n{self.err}"

    @property
    def verdicts(self):
        return {case: verdict for verdict, case in re.findall(r"(?m)^(PASS|FLAKY|FAIL|ERROR|SKIP): (\S+)", self.out)}

    def expect(self, code, *texts):
        """The exit code, and texts that either stream holds."""
        assert self.code == code, str(self)
        assert "Traceback" not in self.out + self.err, str(self)
        for text in texts:
            assert text in self.out + self.err, f"{text!r} is not in:\n{self}"
        return self


def finish(process, seconds=300):
    try:
        out, err = process.communicate(timeout=seconds)
    finally:
        process.kill()
    return CommandResult(process.returncode, out or "", err or "")


class PseudoTerminal:
    """The command on a pseudo-terminal."""

    def __init__(self, suite, *args, env=None):
        self._ours, theirs = os.openpty()
        self.process = suite.start(*args, env=env, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        self._seen = b""

    def _read(self):
        try:
            chunk = os.read(self._ours, 4096)
        except OSError:
            chunk = b""
        self._seen += chunk
        return chunk

    def answer(self, *answers):
        for number, answer in enumerate(answers, 1):
            while self._seen.count(b"[s]kip?") < number:
                assert self._read(), self._seen
            os.write(self._ours, answer.encode())
        return self

    def finish(self):
        while self._read():
            pass
        os.close(self._ours)
        return CommandResult(self.process.wait(), self._seen.decode(), "")
