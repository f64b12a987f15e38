"""`drill/N`: the tool calls of `drills/N.yaml` meet their assertions."""
