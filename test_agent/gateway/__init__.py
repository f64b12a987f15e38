"""The loopback server that stands in for a model."""
