"""Kept pages stay whole through Git, a full disk and a kill."""

import errno
import os
import shutil
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count

import pytest
from harness import completion, require_program

from test_agent.config.discovery import load_suite
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.gateway.recordings.file import RecordedCall, Recording, recording_text
from test_agent.gateway.wires.openai_chat import WIRE
from test_agent.web.har.entry import Entry, content_of
from test_agent.web.har.reader import read_har
from test_agent.web.har.recorded import write_with_pages
from test_agent.web.har.writer import replacing_har

RECORDING = "golden/recordings/qa/a/oslo.json"


def pages(bodies):
    kinds = ["application/json", "text/html", "text/css"]
    return [
        Entry("GET", f"http://a.invalid/{at}", None, 200, (("content-type", kinds[at]),), body)
        for at, body in enumerate(bodies)
    ]


def record(root, model, bodies):
    (root / "cases").mkdir(parents=True, exist_ok=True)
    (root / "cases/a.tsv").write_text("Where?\tOslo\n")
    call = RecordedCall(WIRE, "POST", "/chat/completions", "", {"messages": []}, 200, reply=completion())
    recording = Recording("openai", model, "agent", "1", datetime(2026, 1, 1, tzinfo=UTC), (), bool(bodies), (call,))
    write_with_pages(root / RECORDING, recording_text(recording), pages(bodies))


def loaded(root):
    """The recording's model and bodies, from a suite that has nothing to complain of."""
    cases = load_suite(root, {}, diagnostics := Diagnostics()).cases
    assert (diagnostics.errors, diagnostics.warnings) == ([], [])
    for case in cases:
        if case.mock_model:
            return case.mock_model.recording.model, [content_of(each.body) for (each,) in case.site.values()]
    return None


def files_in(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if not path.match("a/.*.draft")}


def before_each_change(patch, hook):
    for name in ("replace", "unlink", "rmdir", "mkdir"):
        real = getattr(os, name)
        patch.setattr(os, name, lambda *args, real=real, **more: (hook(), real(*args, **more))[1])


OLD, NEW = ("old", [b"same", b"old"]), ("new", [b"same", b"new", b"more"])
CHANGES = {
    "replaced": (OLD, NEW),
    "first": (None, NEW),
    "pages disappear": (OLD, ("new", [])),
    "pages appear": (("old", []), NEW),
    "only the pages differ": (OLD, ("old", [b"other"])),
}


@pytest.mark.parametrize(("old", "new"), CHANGES.values(), ids=CHANGES)
def test_a_kill_at_any_point_leaves_the_old_recording_or_the_new_one(tmp_path, monkeypatch, old, new):
    root, kills, copying = tmp_path / "suite", [], []

    def copy_as_a_kill_would_leave_it():
        if not copying and (root / "cases/a.tsv").exists():
            copying.append(True)
            kills.append(shutil.copytree(root, tmp_path / str(len(kills))))
            copying.clear()

    if old:
        record(root, *old)
    with monkeypatch.context() as patch:
        before_each_change(patch, copy_as_a_kill_would_leave_it)
        record(root, *new)
    found = [loaded(each) for each in kills]
    assert found == [old] * found.count(old) + [new] * found.count(new)
    assert old in found and new in found and loaded(root) == new
    record(clean := tmp_path / "clean", *(last := ("last", [b"last"])))
    for each in kills:
        record(each, *last)
        assert (loaded(each), files_in(each)) == (last, files_in(clean))


@pytest.mark.parametrize("for_good", [False, True])
@pytest.mark.parametrize(("old", "new"), CHANGES.values(), ids=CHANGES)
def test_a_failure_at_any_point_does_too(tmp_path, monkeypatch, old, new, for_good):
    for failing in count(2):
        root, changes = tmp_path / str(failing), count()

        def fail(changes=changes, failing=failing):
            if (at := next(changes)) == failing or (for_good and at > failing):
                raise OSError(errno.ENOSPC, "No space left on device")

        (root / "cases").mkdir(parents=True)
        if old:
            record(root, *old)
        with monkeypatch.context() as patch, suppress(SetupError):
            before_each_change(patch, fail)
            record(root, *new)
            assert loaded(root) == new
        assert loaded(root) in (old, new)
        if next(changes) <= failing:
            break


def test_bodies_that_another_har_uses_are_not_tidied_away(tmp_path):
    with replacing_har(tmp_path / "a.har", pages([b"first"])):
        pass
    (tmp_path / "a.har").rename(tmp_path / "b.har")
    with replacing_har(tmp_path / "a.har", pages([b"second"])):
        pass
    assert served(tmp_path / "b.har") == ([b"first"], [])


def served(path):
    entries = read_har(path, path.parent, diagnostics := Diagnostics()).entries
    return [content_of(each.body) for each in entries], [warning.what for warning in diagnostics.warnings]


def cloned(root, when_adding, when_cloning):
    def git(autocrlf, *args):
        settings = ["user.name=a", "user.email=a@a.invalid", "core.safecrlf=false", f"core.autocrlf={autocrlf}"]
        command = [require_program("git"), *(part for each in settings for part in ("-c", each)), *args]
        subprocess.run(command, cwd=root, env={"PATH": os.environ["PATH"]}, check=True, capture_output=True)

    for args in (["init"], ["add", "-A"], ["commit", "-m", "a"]):
        git(when_adding, *args)
    git(when_cloning, "clone", ".", "../clone")
    return root.with_name("clone")


CRLF, LF, MIXED = b"a\r\nb\r\n", b"a\nb\n", b"a\r\nb\n"
GIT = pytest.mark.parametrize("autocrlf", [("input", "false"), ("true", "true")], ids=["to LF", "to CRLF"])


@GIT
def test_git_leaves_the_bodies_as_they_are(tmp_path, autocrlf):
    record(root := tmp_path / "suite", "m", [CRLF, LF, MIXED])
    (root / ".gitattributes").write_text("* text=auto\n*.css text eol=lf\n")
    assert loaded(cloned(root, *autocrlf)) == ("m", [CRLF, LF, MIXED])


@GIT
def test_bodies_that_git_converted_are_restored_or_named(tmp_path, autocrlf):
    with replacing_har(tmp_path / "suite/a.har", pages([CRLF, LF, MIXED])):
        (tmp_path / "suite/a.files/.gitattributes").unlink()
    bodies, (warning,) = served(cloned(tmp_path / "suite", *autocrlf) / "a.har")
    assert bodies[:2] == [CRLF, LF]
    assert "and was saved with 5. If Git changed its line ends" in warning


def test_a_body_that_was_edited_is_served_as_it_is(tmp_path):
    with replacing_har(tmp_path / "a.har", pages([b"a token\n"])):
        next(tmp_path.glob("a.files/*.json")).write_bytes(b"a\n")
    assert served(tmp_path / "a.har") == ([b"a\n"], [])
