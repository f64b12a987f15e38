"""Importing aiohttp early leaves the trusted certificates as they were."""

import os
import sys

import pytest

from test_agent.cli import preload


@pytest.mark.parametrize("bundle", [None, "/my/bundle.pem"])
def test_the_bundle_is_hidden_only_during_the_import(monkeypatch, bundle):
    monkeypatch.setattr(os, "environ", {"SSL_CERT_FILE": bundle} if bundle else {})
    monkeypatch.delitem(sys.modules, "aiohttp", raising=False)
    before, during = dict(os.environ), []
    monkeypatch.setattr(preload, "import_module", lambda _: during.append(os.environ["SSL_CERT_FILE"]))
    preload.preload_aiohttp()
    assert (during, os.environ) == ([os.devnull], before)
