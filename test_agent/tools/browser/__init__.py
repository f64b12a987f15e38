"""Chromium, through Playwright. That is the extra `browser`, and is imported only when a step needs it."""
