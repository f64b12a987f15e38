"""The example's drills and scenarios, on an app whose API answers after random delays."""

import pytest

DRILLS = ("01-add-and-delete", "02-import-and-export", "delete", "export", "import", "note", "wrong-password")


@pytest.fixture
def example(suite):
    suite.with_quick_chromium(whole=False)
    suite.copy_example("single-page-app")
    return suite


def test_they_pass(example):
    example.run("lint", "--strict").expect(0)
    example.run("deterministic", "--sealed", "--retries", "0").expect(0, "9 passed")


def test_each_drill_fails_when_its_feature_is_broken(example):
    for file, old, new in (
        ("server.py", '"Wrong name or password"', '"Oops"'),
        ("server.py", "SET note = ?", "SET note = upper(?)"),
        ("server.py", "SELECT name, count FROM", "SELECT name FROM"),
        ("server.py", "add(name, int(count))", "add(name, 1)"),
        ("static/app.js", 'return say("Nothing', 'say("Nothing'),  # it deletes whatever the answer is
    ):
        example.write(f"app/{file}", example.read(f"app/{file}").replace(old, new))
    ran = example.run("deterministic", "--sealed", "-k", "drill/")
    ran.expect(
        1, "It was recorded from scenarios/01-add-and-delete.md", "test-agent record scenarios/01-add-and-delete.md"
    )
    where = ("step_3_http_request", "step_3_download", "cancel", "download", "upload", "write", "password")
    example.expect_cases({f"drill/{name}": f"FAIL fails at {at}:" for name, at in zip(DRILLS, where, strict=True)})


def test_no_mutant_survives_a_drill_that_shares_its_login(example):
    """The login meets no mutant. All drills together take minutes."""
    example.run("mutate", "--sealed", "drills/export.yaml").expect(0, "MUTANTS: 3 killed, 0 survived\n")
    assert example.cases["drill/export lost-write"]["message"] == "it fails at download: the output lacks 'Rope,4'"
