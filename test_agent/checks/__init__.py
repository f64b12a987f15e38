"""Judgements: golden, answer, calls, invariant, ceiling."""
