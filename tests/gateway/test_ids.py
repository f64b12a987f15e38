"""Ids that vary between runs, and what else a preset's agent varies by itself, in-process."""

import json

import pytest
from harness import completion
from harness.exchanges import answers_of, asking, events_as_bytes, exchange_of, recorded, recorded_model, request_to
from hypothesis import given
from hypothesis import strategies as st

from test_agent.agents.registry import preset_named
from test_agent.core.results import Cause
from test_agent.gateway.backend import ReplayMismatch
from test_agent.gateway.structured_output import with_object_changed

CHAT = "/chat/completions"


def replay(agent, calls, requests, **options):
    """The text of each reply. `calls` are pairs of a request and a reply, each as a text or as JSON."""

    def body(request):
        return asking(request) if isinstance(request, str) else request

    made = [exchange_of(CHAT, completion(r if isinstance(r, str) else json.dumps(r)), body(q)) for q, r in calls]
    model = recorded_model(recorded(*made), traits=preset_named(agent).traits, **options)
    answers = answers_of(model, *(request_to(CHAT, body(each)) for each in requests))
    return [json.loads(each.body)["choices"][0]["message"]["content"] for each in answers]


def mismatch(*args):
    with pytest.raises(ReplayMismatch) as raised:
        replay(*args)
    return "\n".join(raised.value.evidence)


def page(first=5, second=9, tab="AB12", names=("Tides", "Ferries"), history=""):
    links = f"[{first}]<a />\n\t{names[0]}\n\t|SHADOW(open)|*[{second}]<a />\n\t{names[1]}"
    return f"{history}\nCurrent tab: {tab}\nTab {tab}: http://a.example/ - A\n{links}"


def actions(*steps, **more):
    return {**more, "action": list(steps)}


@given(st.lists(st.integers(1, 99_999), min_size=2, max_size=2, unique=True), st.sampled_from([int, str]))
def test_a_reply_gets_the_present_ids_in_one_pass_and_keeps_their_types(ids, kind):
    def reply(first, second, tab):
        steps = [{"click": {"index": kind(second)}}, {"input": {"index": kind(first), "text": "5"}}]
        rest = [{"switch": {"tab_id": tab}}, {"scroll": {"index": 0}}, {"done": {"data": {"index": 5}}}]
        return actions(*steps, *rest, memory='I saw [9], "index": 9, on AB12')

    [text] = replay("browser-use", [(page(), reply(5, 9, "AB12"))], [page(*ids, "0077")])
    assert json.loads(text) == reply(*ids, "0077")


def test_ids_that_trade_places_are_renamed_once():
    assert replay("browser-use", [(page(), actions({"click": {"index": 5}}))], [page(9, 5)]) == [
        json.dumps(actions({"click": {"index": 9}}))
    ]


@pytest.mark.parametrize(
    ("now", "shown"),
    [
        (page(6, 7, names=("Tides", "Boats")), r'"\tFerries" → "\tBoats"'),
        (page(6, 7, names=("Ferries", "Tides")), r'"\tTides" → "\tFerries"'),
        (page(6, 7).rpartition("\n\t|")[0], r'removed: "\tFerries"'),
        (page(6, 6), '"|SHADOW(open)|[9]<a />" → "|SHADOW(open)|[6]<a />"'),
    ],
)
def test_a_change_of_the_page_still_fails_and_is_shown(now, shown):
    assert shown in mismatch("browser-use", [(page(), "ok")], [now])


@pytest.mark.parametrize(
    "quote", ['"index": {}', "at index {}", "Index: {},", "(index={},", "index [{}]", "Scrolled element {}"]
)
def test_a_quote_must_be_unchanged_or_a_pair_that_was_defined(quote):
    calls = [(page(), "one"), (page(20, 21, history=quote.format(5)), "two")]
    for quoted in (5, 6):
        assert replay("browser-use", calls, [page(6, 7), page(30, 31, history=quote.format(quoted))]) == ["one", "two"]
    assert "(element id)" in mismatch("browser-use", calls, [page(6, 7), page(30, 31, history=quote.format(7))])


def test_the_newest_listing_counts_also_where_it_is_unchanged():
    click = json.dumps(actions({"click": {"index": 5}}))
    assert replay("browser-use", [(page(), "a"), (page(history="2"), click)], [page(6), page(history="2")])[1] == click


def test_a_system_prompt_has_no_ids():
    def request(example):
        return {"messages": [{"role": "system", "content": f"[{example}]<a />"}]}

    assert '"[33]<a />" → "[34]<a />"' in mismatch("browser-use", [(request(33), "ok")], [request(34)])


@pytest.mark.parametrize(
    ("was", "now", "system", "cause"),
    [
        (page(), page(names=("Tides", "Boats")), "Be brief.", Cause.SITE),
        (page(), page(6, 7), "Be kind.", Cause.AGENT),
        ("No page yet", "Still no page", "Be brief.", Cause.AGENT),
    ],
)
def test_a_changed_page_in_the_first_call_is_put_down_to_the_site(was, now, system, cause):
    def request(prompt, text):
        return {"messages": [{"role": "system", "content": prompt}, {"role": "user", "content": text}]}

    with pytest.raises(ReplayMismatch) as raised:
        replay("browser-use", [(request("Be brief.", was), "ok")], [request(system, now)])
    assert raised.value.cause is cause


def test_without_a_preset_an_id_is_a_difference():
    assert '"[5]<a />" → "[6]<a />"' in mismatch(None, [(page(), "ok")], [page(6)])


def test_a_tolerant_replay_pairs_the_elements_that_both_pages_have():
    now = "A new prompt.\n[3]<button />\n\tCookies" + page(6, 7)
    [text] = replay("browser-use", [(page(), actions({"click": {"index": 9}}))], [now], tolerant=True)
    assert json.loads(text) == actions({"click": {"index": 7}})


def cut_page(start, word="link"):
    listing = "\n".join(f"[{start + at}]<a />\n\t{word} {at}" for at in range(99))
    return f"Interactive elements (truncated to 500 characters):\n{listing[:500]}\n[End of page]\n</browser_state>"


def test_longer_ids_may_move_the_cut_of_a_long_page():
    assert replay("browser-use", [(cut_page(1), "ok")], [cut_page(1000)]) == ["ok"]
    assert "line 0" in mismatch("browser-use", [(cut_page(1), "ok")], [cut_page(1000, "line")])


LOADING = "2 network request(s) in flight and little text rendered - page may still be loading, consider waiting - "
CONSOLE = (
    "\n- Console: 1 errors, 0 warnings\n### Events\n- New console entries: a/console-2020-01-01T01-02-03-004Z.log#L1"
)


@pytest.mark.parametrize(
    ("agent", "then", "now"),
    [
        ("browser-use", "Today:2020-01-02", "Today:2021-03-04"),
        ("browser-use", "<page_stats>1 links", f"<page_stats>{LOADING}1 links"),
        ("browser-use", "0 iframes, 24 total elements</page_stats>", "0 iframes, 29 total elements</page_stats>"),
        ("browser-use", "\t*[5]<a />", "\t[6]<a />"),
        ("browser-use", "/browser-use-downloads-1a2b/a.pdf", "/browser-use-downloads-3c4d/a.pdf"),
        ("stagehand", '<date display="local" iso="2020-01">1.2.20</date>', '<date display="local" iso="2">3</date>'),
        ("playwright-mcp", "page-2020-01-02T17-04-55-643Z.yml", "page-2021-03-04T01-02-03-004Z.yml"),
        ("playwright-mcp", "- Page Title: A", f"- Page Title: A{CONSOLE}"),
        ("playwright-mcp", json.dumps("- Page Title: A"), json.dumps(f"- Page Title: A{CONSOLE}")),
        ("codex", "Chunk ID: 1a2b\nWall time: 0.0123 seconds", "Chunk ID: 3c4d\nWall time: 1.5 seconds"),
        ("codex", "<timezone>Etc/UTC</timezone>", "<timezone>Europe/Oslo</timezone>"),
    ],
)
def test_what_an_agent_varies_by_itself_needs_no_mask(agent, then, now):
    assert replay(agent, [(then, "ok")], [now]) == ["ok"]
    assert mismatch(None, [(then, "ok")], [now])


def test_a_page_that_is_still_loading_is_a_difference():
    assert "Loading" in mismatch("browser-use", [(page(), "ok")], [page(names=("Tides", "Loading"))])


def tree(link, box):
    return f"DOM: [0-1] RootWebArea: A\n  [{link}] link: Tides\n  [{box}] region"


def test_stagehand_renames_elements_the_target_of_a_drag_and_links_but_not_a_score():
    link = {"type": "string", "description": "This field must be the element-ID in the form …"}
    links = {"type": "array", "items": {"anyOf": [link, {"type": "null"}]}}
    schema = {"json_schema": {"schema": {"properties": {"links": links, "score": {"type": "string"}}}}}

    def calls(link, box):
        drag = {"elementId": link, "method": "dragAndDrop", "arguments": [box]}
        fill = {"elementId": box, "method": "fill", "arguments": ["0-4"]}
        return [
            (tree(link, box), {"action": drag}),
            (tree(link, box) + "\nobserve", {"elements": [fill]}),
            (asking(tree(link, box), response_format=schema), {"links": [link, None], "score": "0-4"}),
            (f'Extracted content: "{link}", "0-4"', {"completed": True}),
        ]

    now = calls("0-7", "1-4")
    replies = replay("stagehand", calls("0-4", "0-5"), [request for request, _ in now])
    assert list(map(json.loads, replies)) == [reply for _, reply in now]


@pytest.mark.parametrize(
    ("agent", "call"),
    [
        ("playwright-mcp", '{ "element":"e4",  "target":"REF" }'),
        ("playwright-mcp", '{"fields":[{"ref":"REF","value":"e4"}]}'),
        ("codex", "await tools.mcp__playwright__browser_click({target: 'REF'})"),
    ],
)
def test_a_call_that_comes_back_in_the_history_keeps_its_spelling(agent, call):
    def calls(ref):
        snapshot, made = f'- link "Tides" [ref={ref}]', call.replace("REF", ref)
        return [(snapshot, made), (asking(snapshot, made), "done")]

    now = calls("f1e17")
    assert replay(agent, calls("e4"), [request for request, _ in now]) == [reply for _, reply in now]


@pytest.mark.parametrize("wire", ["stream", "anthropic"])
def test_ids_are_renamed_in_a_stream_and_in_a_forced_tool_call(wire):
    def answer(index):
        if wire == "anthropic":
            call = {"type": "tool_use", "name": "AgentOutput", "input": actions({"click": {"index": index}})}
            return json.dumps({"content": [call]}).encode()
        text = json.dumps(actions({"click": {"index": index}}))
        return events_as_bytes(
            *({"choices": [{"delta": {"content": each}}]} for each in (text[:9], text[9:])), "[DONE]"
        )

    path = CHAT if wire == "stream" else "/messages"
    text = recorded(exchange_of(path, answer(5), asking(page())))
    model = recorded_model(text, traits=preset_named("browser-use").traits)
    assert answers_of(model, request_to(path, asking(page(1234))))[0].body == answer(1234)


scalars = st.text('a"\\{}ø ') | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.none()


@given(st.dictionaries(st.text("ab"), scalars | st.lists(scalars)), st.sampled_from([None, 1]), st.booleans())
def test_only_the_changed_value_of_an_object_is_rewritten(rest, indent, only_ascii):
    def text(value):
        return f"```json\n{json.dumps(rest | {'id': value}, indent=indent, ensure_ascii=only_ascii)}\n```"

    assert with_object_changed(text(1), lambda found: found | {"id": "two"}) == text("two")


def test_an_object_with_a_key_twice_is_written_anew():
    assert with_object_changed('{"id":0,"id":1}', lambda _: {"id": 2}) == '{"id": 2}'
