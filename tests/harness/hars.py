"""Building HAR files."""

import json


def entry(url, text="", status=200, method="GET", request=(), response=(), **content):
    content = {"mimeType": "text/html", **({} if "_file" in content else {"text": text}), **content}
    return {
        "request": {"method": method, "url": url, **dict(request)},
        "response": {"status": status, "content": content, **dict(response)},
    }


def har(*entries):
    return json.dumps({"log": {"entries": entries}}, indent=1)


def headers(pairs):
    """The part of a request or a response that lists them."""
    return {"headers": [{"name": name, "value": value} for name, value in pairs.items()]}
