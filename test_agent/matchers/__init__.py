"""Judgements that more than one kind may make."""
