"""Showing a request from a browser's HAR, whose credentials are known only by the names of their fields."""

import re
from typing import Any
from urllib.parse import unquote

from test_agent.core import exact_json
from test_agent.core.redaction import MASK
from test_agent.core.secret_parts import SECRET_NAME

_PASSWORD = r"passw|passphrase|passcode|secret|(?:^|_)(?:pass|pwd|pw|pin)_?\d*$"
_OTHER_SECRET = r"(?:^|_)(?:auth|authorization|cookie|credentials?|jwt|otp|sid|sig|signature)$|sess(?:ion)?_?(?:id)?$"
_NAME_IN_TEXT = r"""(?<![\w-])[\w-]{1,40}(?=\\?["']?\s?[:=>])"""


def _words(name: str) -> str:
    """`user[apiKey]` is `user_api_key`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).strip("_").lower()


def is_password(name: str) -> bool:
    return re.search(_PASSWORD, _words(name)) is not None


def is_secret(name: str) -> bool:
    return is_password(name) or bool(SECRET_NAME.search(words := _words(name)) or re.search(_OTHER_SECRET, words))


def _holds_a_secret(text: str) -> bool:
    """For a text with fields of its own, such as XML or a URL."""
    return any(map(is_secret, set(re.findall(_NAME_IN_TEXT, text))))


def masked_url(url: str) -> str:
    def masked(field: re.Match[str]) -> str:
        hides = is_secret(unquote(field[1])) or _holds_a_secret(unquote(field[2]))
        return f"{field[1]}={MASK}" if hides else field[0]

    return re.sub(r"(?<=[?&#;])([^=?&#;]+)=([^&#]+)", masked, re.sub(r"^(\w+://)[^/?#]*@", rf"\1{MASK}@", url))


def masked_fields(value: Any, masks: dict[str, str] | None = None, name: str = "") -> Any:
    """`masks` gains a numbered one for each secret, so that two values still differ where they did."""
    if (is_secret(name) and value != "") or (isinstance(value, str) and _holds_a_secret(value)):
        return MASK if masks is None else masks.setdefault(exact_json.dumps(value), f"{MASK}{len(masks) + 1}")
    if isinstance(value, dict):
        own = str(value.get("name", ""))  # a form may come as a list of names with their values
        return {key: masked_fields(item, masks, own if key == "value" else key) for key, item in value.items()}
    if isinstance(value, list):
        return [masked_fields(item, masks) for item in value]
    return value
