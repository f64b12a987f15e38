"""Comparing a screenshot with its baseline. It needs Pillow, of the extra `browser`."""

import base64
import io
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from test_agent.core import limits
from test_agent.core.errors import SetupError
from test_agent.core.files import read_bytes
from test_agent.matchers.golden import Change

if TYPE_CHECKING:
    from PIL.Image import Image

_TOLERANCE = 10  # of 255, in any one colour
_SMALL, _SMALL_BYTES = (1000, 1500), 300_000


class ImageDiff(NamedTuple):
    share: float  # of the pixels that differ
    how: str
    marked: bytes | None = None  # a pale copy with those pixels in red


def _opened(png: bytes, formats: Sequence[str] = ("PNG",)) -> "Image":
    """Raises `ValueError`."""
    from PIL import Image

    try:
        image = Image.open(io.BytesIO(png), formats=list(formats))
        if image.width * image.height > limits.IMAGE_PIXELS:
            raise Image.DecompressionBombError
        return image.convert("RGB")
    except Image.DecompressionBombError:
        raise ValueError(f"has more than the limit of {limits.IMAGE_PIXELS:,} pixels") from None
    except (OSError, SyntaxError):
        raise ValueError("is not a PNG image") from None


def _saved(image: "Image", form: str) -> bytes:
    image.save(file := io.BytesIO(), form)
    return file.getvalue()


def compare(baseline: bytes, screenshot: bytes) -> ImageDiff:
    """Raises `ValueError` if one cannot be read. Another size is more than any threshold allows."""
    from PIL import Image, ImageChops

    old, new = _opened(baseline), _opened(screenshot)
    if old.size != new.size:
        return ImageDiff(float("inf"), f"it is {new.width} × {new.height}, and was {old.width} × {old.height}")
    red, green, blue = ImageChops.difference(old, new).split()
    mask = ImageChops.lighter(ImageChops.lighter(red, green), blue).point(lambda by: 255 * (by > _TOLERANCE))
    share = mask.histogram()[255] / (new.width * new.height)
    pale = Image.blend(new, Image.new("RGB", new.size, "white"), 0.7)
    pale.paste("red", mask=mask)
    return ImageDiff(share, f"{share:.2%} of its pixels differ", _saved(pale, "PNG"))


def propose(path: Path, screenshots: Sequence[bytes], threshold: float) -> Change | None:
    """The change that makes the first of these the baseline, or None if that passes already."""
    new = screenshots[0]
    try:
        share, how, _ = compare(read_bytes(path), new)
    except (SetupError, ValueError):
        share, how = float("inf"), "there is no readable baseline"
    if share <= threshold:
        return None
    doubts = ["the picture is all one colour"] if _opened(new).getcolors(1) else []
    if any(compare(new, other).share > threshold for other in screenshots[1:]):
        doubts.append("two screenshots for this baseline disagree")
    return Change(path, new, [f"The screenshot changes: {how}."], doubts)


def small_copy(picture: bytes) -> str | None:
    """A JPEG in base64. Without Pillow it is the picture itself, if that is small: a browser goes by its bytes."""
    if not find_spec("PIL"):
        return base64.b64encode(picture).decode() if len(picture) <= _SMALL_BYTES else None
    try:
        image = _opened(picture, ("PNG", "JPEG", "WEBP", "GIF"))
    except ValueError:
        return None
    image = image.crop((0, 0, image.width, min(image.height, 3 * image.width)))
    image.thumbnail(_SMALL)
    return base64.b64encode(_saved(image, "JPEG")).decode()
