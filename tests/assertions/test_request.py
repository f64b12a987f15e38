"""`request`, on a log that is made up."""

import json
from dataclasses import replace

import pytest
from harness.deeds import judged, log_of, sent

from test_agent.core.hosts import Host
from test_agent.core.redaction import Secrets
from test_agent.core.results import CheckResult
from test_agent.web.log_file import log_file
from test_agent.web.request_log import LogPlan

ORDER = sent("POST /orders?from=cart", "item=mug-blue&qty=2", 303, {"Content-Type": "a/b; charset=x", "X-Id": "7"})
MULTIPART = (
    '--b\r\nContent-Disposition: form-data; name="qty"\r\n\r\n2\r\n'
    '--b\r\nContent-Disposition: form-data; name="cv"; filename="cv.txt"\r\n\r\nMy life\r\n--b--\r\n'
)
A_FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.mark.parametrize(
    ("keys", "requests", "result"),
    [
        ("", [ORDER, ORDER], "PASS"),
        ("body: {item: mug-blue, qty: 2}, query: {from: cart}, status: 303, times: 1", [ORDER], "PASS"),
        ("headers: {content-type: a/b, X-ID: 7}", [ORDER], "PASS"),
        ("body: {qty: '2'}", [sent("POST /orders", '{"qty": 2.0}')], "PASS"),
        ("body: [{id: 1}]", [sent("POST /orders", '[{"id": 2}, {"id": 1}]')], "PASS"),
        ("body: {qty: 2, cv: {file: cv.txt}}", [sent("POST /orders", MULTIPART)], "PASS"),
        ("body: {name: Mira Voss}", [sent("POST /orders", "name=Mira Voss", headers=A_FORM)], "PASS"),
        ("body: {name: Tromsø by}", [sent("POST /orders", "name=Troms%C3%B8+by")], "PASS"),
        ("times: 0", [sent("GET /orders")], "PASS"),
        ("times: {max: 1}", [], "PASS"),
        ("times: {min: 2, max: 3}", [ORDER] * 3, "PASS"),
        ("", [], "FAIL it never sent POST /orders\nIt made no request at all."),
        ("", [sent("GET /"), sent("GET /orders")], "requests:\nGET http://127.0.0.1:8081/orders 200: another method"),
        ("", [sent("GET /"), sent("POST /order")], "requests:\nPOST http://127.0.0.1:8081/order 200: another path"),
        ("times: 1", [ORDER, ORDER], "FAIL it sent POST /orders twice, not once"),
        ("times: 2", [ORDER], "FAIL it sent POST /orders once, not twice"),
        ("times: 0", [ORDER], "FAIL it sent POST /orders once, and must not"),
        ("times: {min: 2}", [ORDER], "FAIL it sent POST /orders once, not at least twice"),
        ("times: {max: 2}", [ORDER] * 7, "7 times, not at most twice"),
        ("body: {item: cap}", [ORDER], 'FAIL it sent POST /orders with body.item "mug-blue", not "cap"'),
        ("body: {size: L}", [ORDER], "with no body.size"),
        ("body: {size: L}", [sent("POST /orders")], "with no body\n"),
        ("body: {qty: 2, item: cap}", [sent("POST /orders", "qty=1&item=a"), ORDER], 'body.item "mug-blue", not'),
        ("query: {from: home}", [ORDER], 'with query.from "cart", not "home"'),
        ("status: 200", [ORDER], "with status 303, not 200"),
        ("status: 200", [sent("POST /orders", status=None)], "with no response"),
        ("body: {password: right}", [sent("POST /orders", "password=wrong")], "with body.password ***, not ***"),
        ("body: {cv: a.txt}", [sent("POST /orders", MULTIPART)], 'with body.cv {"file": "cv.txt"}, not "a.txt"'),
        ("", [replace(ORDER, status=None, failure="refused")], "ERROR its request POST /orders never reached"),
        ("times: 0", [replace(ORDER, status=None, failure="refused")], "FAIL it sent POST /orders once"),
        ("body: {a: 1}, times: 0", [sent("POST /orders", None)], "ERROR the body of a request POST /orders was not"),
    ],
)
def test_what_was_sent(keys, requests, result):
    found = judged(f"{{request: POST /orders, {keys}}}", log=log_of(*requests))
    assert found == "PASS" if result == "PASS" else result in found, found


BLIND = {
    "over its limit": {"gap": "the request log is over its limit"},
    "cannot tell whose": {"unowned": [ORDER]},
    "HTTPS to 127.0.0.1:8443 was not read": {"tunnels": {Host("127.0.0.1", 8443)}},
    "no request came through our proxy": {"plan": LogPlan(may_bypass=True, is_public=True)},
}


@pytest.mark.parametrize("why", BLIND)
def test_a_request_that_may_be_unseen_decides_nothing_that_it_could_overturn(why):
    def verdict(times, *requests):
        return judged(f"{{request: POST /orders, times: {times}}}", log=log_of(*requests, **BLIND[why]))

    for found in (verdict(0), verdict(1, ORDER), verdict("{max: 2}", ORDER), verdict("{min: 1}")):
        assert found.startswith("ERROR") and why in found
    assert verdict("{min: 1}", ORDER) == "PASS"
    assert verdict(0, ORDER).startswith("FAIL")


@pytest.mark.parametrize(
    "fields",
    [
        {"unowned": [sent("GET /orders")]},
        {"tunnels": {Host("cdn.example", 443)}},
        {"plan": LogPlan(may_bypass=True, is_public=True), "used_the_proxy": True},
        {"plan": LogPlan(is_public=True)},
    ],
)
def test_what_is_unseen_elsewhere_does_not_matter(fields):
    assert judged("{request: POST /orders, times: 0}", log=log_of(**fields)) == "PASS"


def test_the_har_file_has_the_requests_and_no_secret():
    hidden = {"Cookie": "sid=leak1", "Authorization": "Basic leak2", "X-Api-Key": "leak3", "X-CSRFToken": "leak4"}
    requests = [
        sent("POST /in?token=leak5&q=a", "user=ada&password=leak6", headers=hidden | {"Referer": "/?sig=leak7"}),
        sent("POST /in", json.dumps({"a": {"apiKey": "leak8"}, "note": 'leak"9-known', "n": 1.50})),
        sent("POST /in", MULTIPART.replace("My life", "leak10").replace('"qty"', '"pin"')),
        sent("POST /in", b"\x89PNG\0leak11", page="leak12"),
        sent("POST /in", '[{"name": "password", "value": "leak16"}]'),
        sent("GET /leak%229-known?a=leak%229-known", headers={"X-Note": 'leak"9-known'}),
        sent("POST /in", "<login><password>leak13</password></login>"),
    ]
    requests[0].response_headers = (("Set-Cookie", "sid=leak14"), ("Location", "/home?access_token=leak15"))
    text = log_file(requests, Secrets(['leak"9-known'])).decode()
    assert "leak" not in text
    first, second, third, *_ = (entry["request"] for entry in json.loads(text)["log"]["entries"])
    assert (first["url"], first["postData"]["text"]) == (
        "http://127.0.0.1:8081/in?token=***&q=a",
        "user=ada&password=***",
    )
    assert json.loads(second["postData"]["text"]) == {"a": {"apiKey": "***"}, "note": "***", "n": 1.5}
    assert json.loads(third["postData"]["text"]) == {"pin": "***", "cv": {"file": "cv.txt"}}


@pytest.mark.parametrize("before", [[], [{"contains": "absent", "on_fail": "stop"}]])
def test_a_forbidden_request_is_found_also_when_the_attempt_ends_before_its_assertion(before):
    assertions = json.dumps([*before, {"request": "DELETE /items/1", "times": 0}, {"request": "GET /never"}])
    broke_off = {} if before else {"output": None, "checks": [CheckResult.failed("agent", "timed out")]}
    found = judged(assertions, log=log_of(sent("DELETE /items/1")), **broke_off)
    assert found.startswith("FAIL it sent DELETE /items/1 once, and must not")
    assert "GET /never" not in judged(assertions, log=log_of(), **broke_off)
