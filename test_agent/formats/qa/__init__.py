"""`qa/N/ROW`: the agent's answer to a row of `cases/N.tsv` has the expected text."""
