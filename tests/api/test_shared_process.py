"""A run shares its process with the program that called it, and with the runs before it."""

import gc
import os
import subprocess
import sys
import threading
import warnings
import weakref

import pytest

from test_agent.agents import lightpanda
from test_agent.config import discovery
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.library_warnings import without_warnings
from test_agent.core.redaction import Secrets
from test_agent.core.suite_files import SuiteFiles
from test_agent.reporters.run_folder import RunFolder
from test_agent.reporters.unstarted import unstarted_run
from test_agent.tools.browser.video import find_ffmpeg
from test_agent.web.chromium import named_or_on_path


def printed_by(code):
    """In a new process, since it is about what imports and first calls do."""
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()


def test_checking_a_schema_leaves_the_programs_jsonschema_alone():
    code = """
import jsonschema
from test_agent.core.errors import Diagnostics
from test_agent.matchers.schema_lint import verify

verify({"/a.json": "{}"}, Diagnostics())
schema = {"$schema": "http://json-schema.org/draft-07/schema#", "format": "date"}
print(jsonschema.validators.validator_for(schema)(schema).is_valid("no date"))
"""
    assert printed_by(code) == "True"  # jsonschema checks formats only on request


def test_the_programs_media_types_are_not_served():
    code = """
import mimetypes
mimetypes.add_type("text/x-its-own", ".html")
from test_agent.web.fixtures import _type_of

print(_type_of("index.html"))
"""
    assert printed_by(code) == "text/html"


def test_a_run_that_cannot_clear_its_folder_leaves_it_unlocked(tmp_path):
    run = unstarted_run("all", "")
    RunFolder.create(tmp_path, out := tmp_path / "out", run, Secrets()).finish(run)
    (out / "attempts").touch()
    with pytest.raises(SetupError, match="cannot write the run") as first:
        RunFolder.create(tmp_path, out, run, Secrets())
    (out / "attempts").unlink()
    RunFolder.create(tmp_path, out, run, Secrets()).finish(run)
    assert first.value  # whose traceback has held on to the folder until now


def test_nothing_holds_on_to_a_suite_that_was_read(folder, monkeypatch):
    def noted(*args, **keywords):
        made.append(weakref.ref(files := SuiteFiles(*args, **keywords)))
        return files

    made = []
    monkeypatch.setattr(discovery, "SuiteFiles", noted)
    folder.write("cases/q.tsv", "Where?\tOslo\n")
    folder.write("test-agent.toml", '[case."qa/*"]\nassert = [{ max_chars = 80 }]\n')
    assert len(discovery.load_suite(folder.root, {}, Diagnostics()).cases[0].assertions) == 2
    gc.collect()
    assert [each() for each in made] == [None]  # its settings have the keys


def test_programs_are_looked_for_among_the_runs_own_variables(tmp_path):
    for name in ("chromium", "ffmpeg", "my-lightpanda"):
        (tmp_path / name).touch(mode=0o700)
    environ = {"PATH": str(tmp_path), "LPD": "my-lightpanda"}
    settings = discovery.load_settings(tmp_path, environ, Diagnostics())
    found = [named_or_on_path(settings), lightpanda.PRESET.locate(settings), find_ffmpeg(settings.environ)]
    assert [os.path.dirname(each) for each in found] == [str(tmp_path)] * 3


def test_two_runs_that_silence_a_library_at_once_leave_the_programs_warnings_on():
    before, second_is_in, first_is_out = list(warnings.filters), threading.Event(), threading.Event()

    def second():
        with without_warnings():
            second_is_in.set()
            first_is_out.wait()

    with without_warnings():
        (thread := threading.Thread(target=second)).start()
        second_is_in.wait(0.05)
    first_is_out.set()
    thread.join()
    assert warnings.filters == before
