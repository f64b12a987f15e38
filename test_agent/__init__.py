"""A regression suite for LLM-driven browser agents. The interface is the `test-agent` command."""

__version__ = "0.1.0"
__all__ = ["__version__"]
