"""Importing aiohttp without the cost of certificates that nothing uses."""

import os
import sys
from importlib import import_module

_BUNDLE = "SSL_CERT_FILE"


def preload_aiohttp() -> None:
    """On import it parses the system's bundle twice, for its two default TLS contexts: a fifth of a short run.

    Our client brings a context of its own (`web/outgoing.py`), which is made later and reads the real bundle.
    """
    if "aiohttp" in sys.modules:
        return
    before = os.environ.get(_BUNDLE)
    os.environ[_BUNDLE] = os.devnull
    try:
        import_module("aiohttp")
    finally:
        if before is None:
            del os.environ[_BUNDLE]
        else:
            os.environ[_BUNDLE] = before
