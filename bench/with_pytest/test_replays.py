"""The baseline: pytest with syrupy, for the suite in the current folder."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from syrupy.extensions.json import JSONSnapshotExtension


@pytest.mark.parametrize("script", sorted(Path("scripts").glob("*.js")), ids=lambda script: script.stem)
def test_replay(script, snapshot):
    ran = subprocess.run([os.environ["LPD"], "agent", script], capture_output=True, check=True)
    assert json.loads(ran.stdout) == snapshot(extension_class=JSONSnapshotExtension)
