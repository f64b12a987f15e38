"""The API version at the end of a base URL, which some clients add and others expect."""

import re


def has_version(base_url: str) -> bool:
    return re.search(r"/v\d\w*/?$", base_url) is not None


def with_version(base_url: str, version: str) -> str:
    """For a client that adds no version of its own."""
    return base_url if has_version(base_url) else base_url.rstrip("/") + version
