"""The example's drills and scenarios, on the real admin site."""

import pytest
from harness import processes_in
from PIL import Image

TEMPLATE = "app/templates/admin/harbour/change_list.html"


@pytest.fixture
def example(suite):
    suite.with_quick_chromium()
    suite.copy_example("django-admin")
    return suite


def test_they_pass(example):
    example.run("lint", "--strict").expect(0)
    assert list(example.run("--sealed", "-k", "drill/").expect(0).verdicts.values()) == ["PASS"] * 3
    assert not processes_in(example.root)


def test_a_broken_template_fails_them_with_a_picture_of_djangos_error_page(example):
    example.write(TEMPLATE, example.read(TEMPLATE).replace("endblock", "endblok"))
    example.run("--sealed", "drill/add-a-boat/1").expect(1, "fails at save", "/admin/harbour/boat/ answered 500")
    picture = Image.open(example.attempt_folder("drill/add-a-boat/1") / "steps/05-save.png")
    assert picture.convert("RGB").getpixel((5, 5)) == (255, 255, 204)


@pytest.mark.parametrize(("provider", "part", "number"), [("gemini", "scenario/", 3), ("openai", "scenario/01", 1)])
def test_the_scenarios_pass_through_each_real_client(example, provider, part, number):
    ran = example.run("deterministic", "--sealed", "-k", part, env={"LP_PROVIDER": provider}).expect(0, "Step 2 PASS")
    assert list(ran.verdicts.values()) == ["PASS"] * number
    (first, *_) = example.attempt_file("scenario/01-first-login@scripted", "transcript.json")["calls"]
    assert "Open `http://127.0.0.1:8091/admin/`" in first["messages"][0]["text"]


def test_the_real_agent_adds_a_boat_and_the_database_says_so(example):
    turns = "scripts/turns/task/add-a-boat.json"
    example.write("cases/wrong-rig.yaml", example.read("cases/add-a-boat.yaml"))
    example.write("scripts/turns/task/wrong-rig.json", example.read(turns).replace('"sail"', '"motor"'))
    example.run("deterministic", "--sealed", "cases").expect(1)
    example.expect_cases(
        {
            "task/add-a-boat@scripted": None,
            "task/wrong-rig@scripted": "FAIL fails its db assertion: the query returned no rows",
        }
    )
    har = example.attempt_file("task/add-a-boat@scripted", "requests.har")["log"]["entries"]
    login, saved = (entry["request"]["postData"]["text"] for entry in har if "postData" in entry["request"])
    assert "username=admin&password=***" in login and "csrfmiddlewaretoken=***&name=Petrel" in saved


def test_no_mutant_survives_the_task_or_a_drill_that_writes(example):
    """All three drills take four times as long."""
    ran = example.run("mutate", "--sealed", "cases", "drill/add-a-boat/1").expect(0)
    assert ran.out == "MUTANTS: 6 killed, 0 survived\n"
