"""Keeping a live attempt's calls in a file, and answering from it."""
