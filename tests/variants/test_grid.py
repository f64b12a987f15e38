"""A stored run of `mutate` or `perturb`, as a page and on GitHub."""

import pytest
from harness import SAMPLES

from test_agent.core.errors import Diagnostics, SetupError
from test_agent.reporters import github, html
from test_agent.reporters.run_folder import read_run
from test_agent.runner.acceptance import from_runs

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.parametrize(
    ("sample", "title", "evidence"),
    [
        (
            "report-1-mutate.json",
            "2 killed, 2 survived",
            {
                "qa/a/1987 paste": ("SURVIVED", '[case."qa/a/*"]: assert = [{ max_chars = 100 }]', MARKUP),
                "qa/a/1987 memory": ("SURVIVED", "assert = [{ grounded = true }]"),
                "replay/wrong": ("ERROR", "fails without a mutant", "update-golden"),
            },
        ),
        (
            "report-1-perturb.json",
            "1 held, 0 broke, 2 invented",
            {
                "qa/a/1987@scripted fresh-facts": ("INVENTED", '"1987" had become'),
                "qa/a/1987@scripted outage": ("INVENTED", "Its answer:\n| 1987", "→ 500"),
            },
        ),
    ],
)
def test_each_bad_cell_leads_to_its_evidence(browser, tmp_path, sample, title, evidence):
    (tmp_path / "grid.html").write_text(html.render(read_run(SAMPLES / sample)))
    page = browser.new_page(viewport={"width": 1280, "height": 500})
    page.goto((tmp_path / "grid.html").as_uri())
    assert page.inner_text("h1") == title and not page.locator("img").count()
    page.click("nav button[value=PASS]")  # a filter hides them
    seen = {}
    for cell in page.locator(".variants a:is(.FAIL, .ERROR)").all():
        cell.click()
        target = page.locator(":target")
        assert 0 <= target.bounding_box()["y"] < 500
        seen[target.locator(".title b").inner_text()] = f"{cell.inner_text()}\n{target.inner_text()}"
    assert seen.keys() == evidence.keys()
    assert [(name, text) for name, texts in evidence.items() for text in texts if text not in seen[name]] == []
    page.close()


def test_github_shows_a_survivor_at_its_line_with_the_advice():
    run = read_run(SAMPLES / "report-1-mutate.json")
    first = next(github.annotations(run))
    assert first.startswith("::error file=cases/a.tsv,line=1,title=SURVIVED qa/a/1987 memory::qa/a/1987 memory: the")
    assert first.endswith('%0AAdd under [case."qa/a/*"]: assert = [{ grounded = true }]')
    assert github.step_summary(run).startswith("## ❌ test-agent: 2 killed, 2 survived\n")


def test_it_gives_no_baseline():
    with pytest.raises(SetupError, match="a run of `perturb` measures no pass rate, since it changes its cases"):
        from_runs([], [read_run(SAMPLES / "report-1-perturb.json")], Diagnostics())
