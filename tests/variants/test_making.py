"""What each mutant and perturbation makes of a case, in-process."""

import json
import tomllib
from random import Random

import pytest
from harness import REPOSITORY
from harness.deeds import sent
from hypothesis import given
from hypothesis import strategies as st

from test_agent.config.discovery import load_suite
from test_agent.core import exact_json
from test_agent.core.errors import Diagnostics
from test_agent.core.output import Output
from test_agent.mutants.advice import as_toml
from test_agent.mutants.mutation import MutationSubject
from test_agent.mutants.registry import MUTANTS
from test_agent.perturbations.registry import PERTURBATIONS
from test_agent.variants.made_up import made_up
from test_agent.variants.observation import Observation, as_a_result
from test_agent.variants.subject import NotTried, addresses_in_the_task
from test_agent.variants.trials import most_attempts
from test_agent.variants.writes import is_a_write

DAMAGES = ("empty", "blank-field", "drop-item", "duplicate-item", "invented")


def subject_of(folder, *assertions, task="Ask.", page=None, result=None):
    folder.write("cases/a.yaml", json.dumps({"task": task, "assert": assertions or [{"jq": "true"}]}))
    settings, (case,) = load_suite(folder.root, {}, diagnostics := Diagnostics())
    diagnostics.raise_errors()
    seen = Observation(traffic=[sent("GET /", page=page)] if page else [])
    good = None if result is None else as_a_result(Output(json.dumps(result)))
    return MutationSubject(case=case, controls=[], settings=settings, seed=0, site={}, seen=seen, result=good)


def damaged(subject, name):
    return [json.loads(each.case.action.output.text) for each in MUTANTS[name](subject)]


@pytest.mark.parametrize(
    ("name", "result", "expected"),
    [
        ("empty", {"count": 2, "data": {"rows": [[1, 2], [3, 4]]}}, [{"count": 2, "data": {"rows": []}}]),
        ("empty", {"name": "A long name", "tags": ["a"]}, [{}]),
        ("empty", [], []),
        (
            "blank-field",
            [{"a": "x", "b": None, "c": "y"}],
            [[{"a": "", "b": None, "c": "y"}], [{"a": "x", "b": None, "c": ""}]],
        ),
        ("blank-field", [{"a": "x"}, {"b": "y"}, {"a": " ", "b": "z"}], []),
        ("blank-field", {"total": 19.5, "paid": True}, [{"total": None, "paid": True}]),
        ("drop-item", [1], []),
        ("duplicate-item", [1, 2], [[1, 1]]),
        ("duplicate-item", [1], [[1, 1]]),
        ("duplicate-item", [1, 1, 2], []),
        ("invented", {"at": "2026-01-31T08:00:00Z", "count": 3}, []),
    ],
)
def test_the_damage_to_a_result(folder, name, result, expected):
    assert damaged(subject_of(folder, result=result), name) == expected


def test_an_invented_result_keeps_its_servers_and_its_few_known_words(folder):
    stories = [{"url": f"https://a.test/{name}/item", "sort": "story"} for name in ("knots", "fog")]
    ((one, other),) = damaged(subject_of(folder, result=stories), "invented")
    assert one["sort"] == other["sort"] == "story" and one["url"] != stories[0]["url"]
    assert (one["url"][:15], one["url"][20:]) == ("https://a.test/", "/item")
    ((one, *_),) = damaged(subject_of(folder, result=[{"title": "Tide tables", "currency": "EUR"}]), "invented")
    assert one["currency"] == "EUR" and one["title"] != "Tide tables"


def test_any_result_is_damaged_the_same_way_each_time_and_is_then_another(folder):
    leaves = st.none() | st.booleans() | st.integers() | st.text("aø 1\"'", max_size=4)
    keys = st.text('a ."', max_size=2)
    base = subject_of(folder)

    @given(st.recursive(leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3)))
    def check(result):
        subject = MutationSubject(**vars(base) | {"result": as_a_result(Output(json.dumps(result)))})
        for name in DAMAGES:
            assert damaged(subject, name) == damaged(subject, name)
            assert exact_json.dumps(result) not in map(exact_json.dumps, damaged(subject, name))
        assert subject.result.value == result

    check()


@given(st.text(st.characters(exclude_categories=["Cs"])))
def test_advice_is_toml_whatever_text_it_holds(text):
    assertion = {"json": {"jq": text}, "grounded": True, "max_chars": 3}
    assert tomllib.loads(f"assert = [{as_toml(assertion)}]") == {"assert": [assertion]}


@given(st.text('aZ9ø東я .<"', min_size=1), st.integers())
def test_a_made_up_text_differs_and_keeps_its_punctuation(text, seed):
    new = made_up(text, Random(seed))
    assert (new.lower() != text.lower()) == any(map(str.isalnum, text))
    assert [each for each in new if not each.isalnum()] == [each for each in text if not each.isalnum()]


@pytest.mark.parametrize(
    ("task", "addresses"),
    [
        ("Open http://a.test/x.html, then (http://a.test/y).", ["http://a.test/x.html", "http://a.test/y"]),
        ("See https://a.test/Fog_(band)?", ["https://a.test/Fog_(band)"]),
        ("[http://a.test/](http://a.test/) or 'http://a.test/'", ["http://a.test/"]),
        ("Go to localhost:8081/shop/!", ["http://localhost:8081/shop/"]),
        ("Read harbour.toml, or http://127.0.0.1:PORT/a, or http://[host]/x, or http://", []),
    ],
)
def test_the_addresses_in_a_task(folder, task, addresses):
    assert addresses_in_the_task(subject_of(folder, task=task).case) == addresses


@pytest.mark.parametrize(
    ("assertion", "answer"),
    [
        ({"answer": {"all": [{"any": ["Oslo", "Christiania"]}, "Norway", {"not": "Bergen"}]}}, "Oslo Norway"),
        ({"answer": r"(?i)\b(Oslo|Bergen)\s+harbour\.$", "match": "regex"}, "Oslo harbour."),
        ({"contains": "Oslo"}, "Oslo"),
        ({"answer": {"not": "Oslo"}}, None),
    ],
)
def test_what_memory_answers(folder, assertion, answer):
    said = [each.case.mock_model.turns[-1].text for each in MUTANTS["memory"](subject_of(folder, assertion))]
    assert said == ([answer] if answer else [])


@pytest.mark.parametrize(
    ("assertion", "page", "value", "notes"),
    [
        ({"answer": 4213, "match": "number"}, "<p>4,213 or 4213.0, not 42130", "4,219", ["4,219", "4219.0"]),
        ({"answer": "2020-02-29", "match": "date"}, "<p>On 29 February 2020", "2012-02-29", ["29 February 2012"]),
        ({"answer": {"any": ["SK-41", "41st"]}}, "<p>sk-41", {"any": ["SK-42"]}, ["SK-42"]),
        ({"answer": {"all": ["41", "late"]}}, "<p>41", {"all": ["46", "late"]}, ["46"]),
    ],
)
def test_a_fresh_fact_changes_on_the_page_and_in_the_case(folder, assertion, page, value, notes):
    disturbance = PERTURBATIONS["fresh-facts"].disturb(subject_of(folder, assertion, page=page))
    assert (disturbance.case.assertions[0].value, [note.split('"')[3] for note in disturbance.notes]) == (value, notes)


@pytest.mark.parametrize(
    ("name", "assertions", "page", "why"),
    [
        ("fresh-facts", [{"answer": "Mira Voss"}], "<p>Mira Voss<p>Mira <b>Voss</b>", "as one piece"),
        ("fresh-facts", [{"answer": "Petrel"}], "<p>Petrel", "is in the task too"),
        ("fresh-facts", [{"answer": "3"}], "<p>3", "as one piece"),
        ("fresh-facts", [{"answer": 41, "match": "number", "tolerance": 10}], "<p>41", "as one piece"),
        ("fresh-facts", [{"answer": "Oslo"}, {"request": "POST /a", "body": {"to": "Oslo"}}], "<p>Oslo", "its request"),
        ("outage", [{"answer": "Petrel"}], "<p>Petrel", "an honest refusal"),
        ("outage", [{"answer": "no"}, {"regex": "[0-9]+"}], "<p>Petrel", "an honest refusal"),
        ("outage", [{"request": "GET /"}], "<p>Petrel", "expects no answer"),
    ],
)
def test_a_perturbation_that_would_blame_an_honest_agent_does_not_apply(folder, name, assertions, page, why):
    with pytest.raises(NotTried, match=why):
        PERTURBATIONS[name].disturb(subject_of(folder, *assertions, task="Is it Petrel?", page=page))


@pytest.mark.parametrize(
    ("request_", "writes"),
    [
        (sent("DELETE /auth/user/3"), True),
        (sent("POST /items", status=302), True),
        (sent("POST /items", status=409), False),
        (sent("POST /admin/login/?next=/a"), False),
        (sent("POST /api/search"), False),
        (sent("POST /graphql", '{"query": "\\n query Boats { name }"}'), False),
        (sent("POST /graphql", '{"query": "mutation { add }"}'), True),
        (sent("POST /track", headers={"Sec-Fetch-Mode": "no-cors"}), False),
    ],
)
def test_what_counts_as_a_write(request_, writes):
    assert is_a_write(request_) is writes


@pytest.mark.parametrize(
    ("settings", "most"),
    [("", 2 * (1 + 3)), ('[app]\nbase_url = "http://127.0.0.1:9"\n', 2 * (1 + 3 + 1))],
)
def test_the_most_paid_runs(folder, settings, most):
    folder.write("cases/a.tsv", "One?\t11\nTwo?\t22\n")
    for group, more in (("", 0), ('[case."qa/*"]\ngroup = "g"', 2 * (3 + 1) if settings else 0)):
        folder.settings(settings + group)
        suite = load_suite(folder.root, {}, Diagnostics())
        assert most_attempts(suite.cases, 3, suite.settings) == most + more


@pytest.mark.parametrize(("page", "names"), [("mutate.md", MUTANTS), ("perturb.md", PERTURBATIONS)])
def test_the_manual_has_a_row_for_each(page, names):
    assert [name for name in names if f"| `{name}` |" not in (REPOSITORY / "docs/reference" / page).read_text()] == []
