"""The images that an agent sent to its model."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from test_agent.gateway.exchange import Exchange

_ENDINGS = {"png": ".png", "jpeg": ".jpg", "jpg": ".jpg", "webp": ".webp", "gif": ".gif"}


class SentImage(NamedTuple):
    call: int  # the index of the first exchange that had it
    kind: str  # such as image/png
    encoded: str

    @property
    def ending(self) -> str | None:
        """None for a type that may hold a script, as SVG may."""
        return _ENDINGS.get(self.kind.removeprefix("image/").lower())

    @property
    def data(self) -> bytes:
        """Gemini's SDK writes URL-safe base64."""
        with suppress(ValueError):
            return base64.urlsafe_b64decode(self.encoded + "==")
        return b""


def sent_images(exchanges: Sequence[Exchange]) -> list[SentImage]:
    """An image that a request only repeats from its history is left out."""
    images, earlier = [], set[int]()
    for index, exchange in enumerate(exchanges):
        given = (exchange.body or {}).get(exchange.wire.messages_key)
        messages = given if isinstance(given, list) else [given]
        for message in messages:
            # Equal messages are one object. The newest is new even so: the page may not have changed.
            if id(message) not in earlier or (message is messages[-1] and _follows_a_reply(exchanges, index)):
                images += [SentImage(index, *found) for found in _images_in(message)]
        earlier.update(map(id, messages))
    return images


def image_type(part: dict[str, Any]) -> str | None:
    """Of a part that has an image under `data`, in any wire format."""
    kind = str(part.get("mimeType") or part.get("mime_type") or part.get("media_type"))
    return kind if "data" in part and kind.startswith("image/") else None


def _follows_a_reply(exchanges: Sequence[Exchange], index: int) -> bool:
    return index > 0 and exchanges[index - 1].outcome.reply is not None


def _images_in(value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and (url := re.match(r"data:(image/[\w.+-]{1,40});base64,", value)):
        yield url[1], value[url.end() :]
    elif isinstance(value, dict) and (kind := image_type(value)):
        yield kind, str(value["data"])
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _images_in(item)
