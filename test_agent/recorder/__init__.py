"""Keeping what has worked once: a live attempt as a recording or a drill, and a person's clicks as a draft."""
