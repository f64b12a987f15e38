"""Judging an outcome. `registry.py` lists every assertion, and `parser.py` reads them from a file."""
