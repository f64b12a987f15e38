"""Steps: tool calls with their assertions. A drill lists them, and a scenario's model makes them up."""
