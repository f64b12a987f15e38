"""The tools that work on the browser's page."""
