"""Running a user's pytest on a suite."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest
from harness import finish

_WORDS = {"failure": "FAIL", "error": "ERROR", "skipped": "SKIP"}


class Pytest:
    """With strict settings, and only the plugins that it needs: the others take half of its time to start."""

    def __init__(self, suite):
        self._suite, self.junit = suite, suite.outside / "junit.xml"

    def start(self, *args, prefix=(), cwd=None):
        plugins = ["-p", "test-agent", *(["-p", "xdist"] if "-n" in args else [])]
        strict = ["-W", "error", "--strict-markers", "-ra", f"--junitxml={self.junit}"]
        return subprocess.Popen(
            [*prefix, sys.executable, "-m", "pytest", *plugins, *strict, *map(str, args)],
            cwd=cwd or self._suite.root,
            env=self._suite.env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def __call__(self, *args, **options):
        return finish(self.start(*args, **options))

    @property
    def tests(self):
        return {test.get("name"): test for test in ElementTree.parse(self.junit).iter("testcase")}

    @property
    def verdicts(self):
        """As its JUnit report has them."""
        words = {name: [_WORDS[part.tag] for part in test if part.tag in _WORDS] for name, test in self.tests.items()}
        return {name: " ".join(found) or "PASS" for name, found in words.items()}

    def text_of(self, name):
        return "".join(self.tests[name].itertext())


@pytest.fixture
def run_pytest(suite):
    return Pytest(suite)
