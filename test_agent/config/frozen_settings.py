"""The `[frozen]` table: what frozen sites do not compare, and which further headers they keep."""

import re
from typing import Any

from test_agent.core import values
from test_agent.matchers import json_path
from test_agent.web.outgoing import HEADER_NAME, is_end_to_end


def _names(value: Any) -> tuple[str, ...]:
    for name in (names := values.texts(value)):
        if not name or "*" in name[:-1]:
            raise ValueError(f'contains {name!r}, which is not a name such as "stamp" or a prefix such as "utm_*"')
    return names


def _fields(value: Any) -> tuple[str | json_path.JsonPath, ...]:
    fields: list[str | json_path.JsonPath] = []
    for text in values.texts(value):
        if text == ".":
            raise ValueError("contains '.', which is the whole body; name the fields that vary")
        if text.startswith("."):
            fields.append(json_path.parse(text))
            continue
        fields += _names([text])
        if re.fullmatch(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+", text):  # a form's field, or a path without its first dot
            fields.append(tuple(text.split(".")))
    return tuple(fields)


def _headers(value: Any) -> tuple[str, ...]:
    for name in (names := _names(value)):
        if not re.fullmatch(HEADER_NAME, name, re.ASCII):
            raise ValueError(f"contains {name!r}, which is not a header name")
        if not is_end_to_end(name):
            raise ValueError(f"contains {name!r}, a hop-by-hop header, which cannot be kept")
    return tuple(name.lower() for name in names)


KEYS = {
    "ignore_query": values.text_list("Query parameters that a frozen site does not compare.", _names),
    "ignore_body": values.text_list("Form fields and JSON paths that a frozen site does not compare.", _fields),
    "keep_headers": values.text_list("Further response headers to keep when a site is frozen.", _headers),
}
