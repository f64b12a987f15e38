"""How an agent is started, and how its answer and usage are read."""
