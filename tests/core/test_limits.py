"""Past a stated limit, the error names the file and the cause."""

import json
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from harness import lint, load

from test_agent.config.settings_file import read_settings_file
from test_agent.core import limits, yaml_file
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.formats.qa.cells import split
from test_agent.gateway.recordings.packer import Unpacker
from test_agent.gateway.turns import read_turns
from test_agent.matchers.json_result import find_result


def test_each_sort_of_file_has_a_size_limit(folder):
    folder.write("cases/a.tsv", "Where?\tOslo\n")
    folder.write("cases/s.task", "Go.")
    megabytes = {
        "test-agent.toml": 1,
        "scenarios/a.md": 1,
        "cases/b.tsv": 64,
        "schemas/s.jq": 64,
        "fixtures/a.har": 64,
        "scripts/turns/qa/a/oslo.json": 64,
        "golden/recordings/qa/a/oslo.json": 64,
    }
    for name, size in megabytes.items():
        with open(folder.write(name, ""), "ab") as file:
            file.truncate(size * limits.MB + 1)
    load(folder).expect_errors(*(f"{name}:1: is larger than the limit of {n} MB" for name, n in megabytes.items()))


def test_the_parts_of_a_file_have_limits(folder):
    folder.write("cases/long.task", "é" * (limits.TASK_BYTES // 2 + 1))
    folder.write("schemas/long.jq", "true")
    folder.write("cases/wide.tsv", "a\tb\n" + "a\t" * limits.TABLE_COLUMNS + "a")
    folder.write("cases/cell.tsv", "a\t" + "b" * (limits.TASK_BYTES + 1))
    load(folder).expect_errors(
        "cases/long.task:1: the task is longer than the limit of 100,000 bytes",
        "cases/wide.tsv:2: this row has more than the limit of 16,384 cells",
        "cases/cell.tsv:1: a cell is longer than the limit of 100,000 bytes",
    )


def test_a_jq_filter_past_the_limit_is_not_compiled(folder):
    folder.write("cases/a.task", "Go.")
    folder.write("schemas/a.jq", "true" + " " * limits.JQ_BYTES)
    lint(folder).expect_errors("schemas/a.jq:1: the jq filter is longer than the limit of 100,000 bytes")


@pytest.mark.parametrize("name", ["a.tsv", "a.csv"])
def test_the_rows_of_a_table(monkeypatch, name):
    monkeypatch.setattr(limits, "TABLE_ROWS", 3)
    assert len(split("# No row.\n\n" + "a\tb\n" * 3, Path(name))[1]) == 3
    with pytest.raises(SetupError, match=f"{name}:4: has more than the limit of 3 rows"):
        split("a\tb\n" * 4, Path(name))


def test_punctuation_in_a_string_does_not_end_a_result():
    value = ["\\", '",,,[[[{{{', 1]
    assert find_result("log\n" + json.dumps(value, indent=1)).value == value


@pytest.mark.parametrize(
    ("text", "line"),
    [("a = " + "[" * 100_000, 1), ("a = " + "[" * 201 + "]" * 201, 1), ("\n" + "a." * 100_000 + "a = 1", 2)],
    ids=["unclosed", "lists", "dotted"],
)
def test_the_nesting_of_settings(tmp_path, text, line):
    (tmp_path / "test-agent.toml").write_text(text)
    read_settings_file(tmp_path, diagnostics := Diagnostics())
    assert [(each.line, each.what) for each in diagnostics.errors] == [(line, "is nested deeper than the limit of 200")]


def test_the_line_of_a_setting_after_long_values(tmp_path):
    lines = [
        'a = """',
        "[x]" + "." * 300,
        '""""',
        "b = [ # ]",
        *["'[',"] * 3000,
        "]",
        "[[s]]",
        "[[s]]",
        "c.d = {e = 1}",
    ]
    (tmp_path / "test-agent.toml").write_text("\n".join(lines))
    document, _ = read_settings_file(tmp_path, Diagnostics())
    keys = [("a",), ("b", 7), ("s",), ("s", 1), ("s", 1, "c", "d", "e")]
    assert [document.line_of(each) for each in keys] == [1, 4, 3006, 3007, 3008]


def test_merges_count_as_aliases_spelt_out():
    text = "a: &a {k: " + "x" * 100_000 + "}\nb: {" + "<<: *a, " * 50 + "}"
    with pytest.raises(SetupError, match=r"a\.yaml:2: is over the limit of 4 MB"):
        yaml_file.parse(text, Path("a.yaml"), Diagnostics())


def test_the_messages_that_a_recording_repeats(monkeypatch):
    monkeypatch.setattr(limits, "RECORDED_MESSAGES", 3)
    unpacker, again = Unpacker(), [{"$same": "first", "from": 0, "to": 2}]
    assert unpacker.value(["a", "b", "c"], "first") == unpacker.value(again, "second")
    with pytest.raises(ValueError, match="repeats more than the limit of 3 messages"):
        unpacker.value(again, "third")


def test_a_file_that_many_turns_name_is_held_once(tmp_path):
    (tmp_path / "a.txt").write_text("Some words.")
    (tmp_path / "a.json").write_text(json.dumps([{"text": {"$file": "a.txt"}}] * 2))
    first, second = read_turns(tmp_path / "a.json").turns
    assert first.text is second.text


def test_the_scripted_model_answers_413_and_serves_on(suite):
    post = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    body = json.dumps({"messages": [{"role": "user", "content": "Where?"}]}).encode()
    with suite.model([{"text": "Oslo"}]) as url:
        with pytest.raises(urllib.error.HTTPError) as refusal:
            post(f"{url}/chat/completions", body.ljust(limits.REQUEST_BYTES + 1))
        with refusal.value as reply:
            assert reply.status == 413 and b"the request is over the limit of 64 MB" in reply.read()
        with post(f"{url}/chat/completions", body) as reply:
            assert b"Oslo" in reply.read()
    assert "Traceback" not in suite.served.err
