"""The commands: parse, call, choose the exit code."""
