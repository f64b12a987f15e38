from pathlib import Path

import pytest
from harness import lint, load
from hypothesis import given
from hypothesis import strategies as st

from test_agent.core.errors import Diagnostics, SetupError
from test_agent.formats.scenario.loader import SCENARIO_KEYS
from test_agent.formats.scenario.steps import find_steps

ODD = """\
---
# A comment.
id: S07   # another
title: "Groups → list"
tags: [admin, web]
preconditions:
  server_state: running        # whatever is there
  fixtures: []
assertions:
  - db: "SELECT id FROM g WHERE name = 'update'"   # one row
  - url_contains: /admin/#top
skip: false
---

# Purpose

Two things matter:

1. Not this.
2. Nor this.

---

1. First, at `{PLAYER_URL}` with `<token>`. It must return
   200. Then go on:
   - a sub-bullet
   1. a numbered one
   2. and another

   ```sh
   # a comment
   1. in a fence
   ```

## Part two

Prose right above a step.
2. Second.
~~~
3. not a step
---
~~~
<!--
3. struck out
-->
3) Third, which must return
404. So there.

---

4. Fourth.
5. Fifth.
6. Sixth.
7. Seventh.
8. Eighth.
9. Ninth.
10. Tenth:
    1. deep

Closing words.
"""


def firsts(body):
    return [step.text.split("\n")[0] for step in find_steps(body, Path("a.md"), 1, Diagnostics())]


def test_every_oddity_gives_the_right_steps():
    steps = find_steps(ODD.split("skip: false\n---")[1], Path("a.md"), 13, diagnostics := Diagnostics())
    assert not diagnostics.warnings
    words = ["First", "Second", "Third", "Fourth", "Fifth", "Sixth", "Seventh", "Eighth", "Ninth", "Tenth"]
    assert [step.text[: len(word)] for step, word in zip(steps, words, strict=True)] == words
    assert ODD.split("\n")[steps[1].line - 1] == "2. Second."
    assert "in a fence" in steps[0].text and "Prose" not in steps[0].text and "Closing" not in steps[9].text


def test_list_shows_a_scenario_in_either_folder_and_encoding(suite):
    suite.write("cases/plain.md", ODD)
    suite.write(
        "scenarios/windows.md", ("\ufeff" + ODD.replace("S07", "S08").replace("\n", "\r\n")).encode("utf-16-le")
    )
    suite.write("cases/notes.md", "Only notes.")
    assert [(each["id"], each["steps"], each["layer"], each["tags"]) for each in suite.listed()] == [
        (f"scenario/{name}", 10, "live", ["admin", "web"]) for name in ("plain", "windows")
    ]


@pytest.mark.parametrize(
    "body",
    [
        "1. a\n1. b\n\n1. c",
        " 1. a\n 2. b\n 3. c",
        "1.\ta\n2\\. b\n3.\u00a0c",
        "1. a<!--\n2. x\n-->\n2. b\n<!-- new --> 3. c",
    ],
)
def test_other_ways_to_number(body):
    assert firsts(body) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("0. z\n1. a", 1),
        ("1. a\n2. b\n\n2a. z\n\n3. c", 4),
        ("1. a\n2. b\n\nSee:\n\n  1. z", 6),
        ("1. a\n2. b\n\n### 1. z", 4),
        ("## A\n1. y\n2. z\n## B\n1. a\n2. b", 2),
    ],
)
def test_what_looks_like_a_step_and_is_none_gets_a_warning(body, line):
    steps = find_steps(body, Path("a.md"), 1, diagnostics := Diagnostics())
    assert "z" not in [step.text for step in steps]
    assert [warning.line for warning in diagnostics.warnings] == [line]


NOISE = ["", "Prose.", "## Heading", "---", "   - sub", "   1. sub", "```\n1. x\n# y\n```", "   ~~~\n   2. x\n   ~~~"]


@given(st.lists(st.lists(st.sampled_from(NOISE), max_size=3), min_size=1, max_size=30))
def test_nothing_between_steps_changes_them(between):
    # A sub-list belongs right under its step.
    parts = [sorted(noise, key=lambda line: not line.startswith(" ")) for noise in between]
    body = "\n".join(line for at, noise in enumerate(parts, 1) for line in (f"{at}. step {at}", *noise))
    assert firsts("1. preamble\n2. preamble\n\nNow:\n\n" + body) == [f"step {at + 1}" for at in range(len(parts))]


@given(st.text("12. \n`~-#<!>a\t", max_size=60))
def test_any_text_gives_steps_or_an_error_with_its_line(body):
    try:
        assert all(step.text for step in find_steps(body, Path("a.md"), 1, Diagnostics()))
    except SetupError as error:
        assert 1 <= error.problems[0].line <= body.count("\n") + 1


def asserting(text):
    return f"---\nassertions:\n  - {text}\n---\n1. Go.\n"


BAD = {
    "bare": ("1. Go.\n", 1, "has no front matter"),
    "open": ("---\nid: a\n1. Go.\n", 1, "never ends"),
    "broken": ("---\nid: b\ntitle: a: b\n---\n1. Go.\n", 3, "is not valid YAML"),
    "key": ("---\nasertions: []\n---\n1. Go.\n", 2, "did you mean 'assertions'?"),
    "id-1": ("---\nid: S1\n---\n1. Go.\n", 0, ""),
    "id-2": ("---\ntitle: x\nid: S1\n---\n1. Go.\n", 3, "the id S1 is also used by scenarios/id-1.md"),
    "unknown": (asserting("url_contain: /"), 3, "unknown assertion 'url_contain'"),
    "status": (asserting("status_code: 200"), 3, 'must be like "GET /path 200"'),
    "comment": (asserting("selector_visible: #list"), 3, "A # starts a comment"),
    "writes": (asserting("db: DELETE FROM t"), 3, "only reads"),
    "writes-later": (asserting("db: SELECT 1; DROP TABLE t"), 3, "only reads"),
    "writes-within": (asserting("db: WITH a AS (SELECT 1) DELETE FROM t RETURNING 1"), 3, "only reads"),
    "sql": (asserting("db: SELECT FROM t"), 3, "is not valid SQL"),
    "jq": (asserting("json: { request: GET /, jq: '.a ==' }"), 3, "does not compile"),
    "fixture": ("---\npreconditions:\n  fixtures: [feed]\n---\n1. Go.\n", 3, "unknown fixture 'feed'"),
    "no-steps": ("---\nid: c\n---\n```\n1. Go.\n```\n", 3, "has no steps"),
    "gap": ("---\n---\n1. Go.\n2. On.\n4. End.\n", 5, "step 4 follows step 2"),
    "again": ("---\n---\n1. Go.\n2. See:\n1. this\n2. that\n3. End.\n", 5, "the numbers start again"),
    "cut-off": (asserting("selector_visible: body #list"), 3, "put it in quotes"),
    "fence": ("---\n---\n1. Go.\n```\n2. On.\n", 4, "never closed"),
}


@pytest.mark.parametrize("name", [name for name in BAD if name != "id-1"])
def test_a_mistake_is_refused_with_its_line(folder, name):
    text, line, what = BAD[name]
    folder.write("scenarios/id-1.md", BAD["id-1"][0])
    folder.write("scenarios/wrong.md", text)
    [error] = load(folder).errors
    assert error.startswith(f"scenarios/wrong.md:{line}: ") and what in error


def test_every_mistake_is_listed_with_its_line_before_any_token_is_spent(suite):
    for name, (text, _, _) in BAD.items():
        suite.write(f"scenarios/{name}.md", text)
    with suite.provider(lambda request: request.reply({})) as provider:
        lines = suite.run().expect(2).err.splitlines()
    for name, (_, line, what) in BAD.items():
        own = [each for each in lines if each.startswith(f"scenarios/{name}.md:")]
        assert [each.startswith(f"scenarios/{name}.md:{line}: ") and what in each for each in own] == [True] * bool(
            line
        ), own
    assert not provider.seen


def test_lint_warns_of_no_assertion_and_of_a_list_after_the_steps(folder):
    folder.scenario("a", steps="1. One.\n2. Two.\n\nNotes:\n\n1. A note.\n")
    lint(folder).expect_warnings("has no assertion", "scenarios/a.md:5: this is not a step")


def test_ways_to_write_that_it_is_not_skipped():
    assert [SCENARIO_KEYS["skip"].read(word) for word in ("0", "null", "~", "no", "later")] == [
        *[None] * 4,
        "is skipped: later",
    ]
