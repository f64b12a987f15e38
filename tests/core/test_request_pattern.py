"""Which requests a line such as `POST /orders` stands for."""

from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from test_agent.core.request_pattern import read_pattern


@pytest.mark.parametrize(
    ("pattern", "request_line", "matches"),
    [
        ("POST /orders", "POST http://127.0.0.1:8081/orders", True),
        ("post /orders", "POST https://shop.example/orders?from=cart", True),
        ("POST /orders", "GET http://a/orders", False),
        ("POST /orders", "POST http://a/orders/", False),
        ("POST /orders", "POST http://a/api/orders", False),
        ("* /account/*", "DELETE http://a/account/keys/7", True),
        ("* /account/*", "GET http://a/accounts", False),
        ("GET */orders", "GET http://a/api/orders", True),
        ("* *", "PUT http://a", True),
        ("GET /", "GET http://a", True),
        ("GET /a.b[1]", "GET http://a/a.b%5B1%5D", True),
        ("GET /a.b[1]", "GET http://a/axb1", False),
        ("GET /tromsø", "GET http://a/troms%C3%B8", True),
        ("GET /find?q=mug*", "GET http://a/find?page=2&q=mugs", True),
        ("GET /find?q=mug", "GET http://a/find?q=mugs", False),
        ("GET /find", "GET http://a//find", True),
        ("GET http://localhost:81/a", "GET http://127.0.0.1:81/a", True),
        ("GET http://127.0.0.1:81/a", "GET http://[::1]:81/a", True),
        ("GET http://127.0.0.1:81/a", "GET http://127.0.0.1:82/a", False),
        ("GET http://127.0.0.1:*/a", "GET http://localhost:82/a", True),
        ("GET https://Shop.Example:443/a", "GET https://shop.example/a", True),
        ("GET https://shop.example", "GET https://shop.example:443/", True),
        ("GET https://shop.example/a", "GET http://shop.example/a", False),
        ("GET *://shop.example/a", "GET http://shop.example/a", True),
        ("* https://*.example/*", "GET https://shop.example/a/b", True),
        ("* https://*.example/*", "GET https://evil.test/x.example/", False),
        ("* https://*", "GET https://shop.example/a/b", True),
        ("DELETE /items/{id}", "DELETE http://a/items/7", True),
        ("DELETE /items/{id}", "DELETE http://a/items/7/notes", False),
        ("DELETE */items/{id}", "DELETE http://a/api/items/7", True),
    ],
)
def test_matching(pattern, request_line, matches):
    assert read_pattern(pattern).matches(*request_line.split()) is matches


@pytest.mark.parametrize("text", ["/orders", "POST", "POST orders", "SEND /orders", "POST /orders 201", "GET /a b", 7])
def test_what_is_no_request(text):
    with pytest.raises(ValueError, match="must be a method and a URL"):
        read_pattern(text)


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="*"), max_size=12))
def test_only_the_star_is_special(name):
    pattern, url = read_pattern(f"GET /{quote(name)}"), f"http://a/{quote(name)}"
    assert pattern.matches("GET", url) and not pattern.matches("GET", f"{url}x")


def test_a_fragment_is_never_sent():
    with pytest.raises(ValueError, match="has a #"):
        read_pattern("GET /#/admin")
