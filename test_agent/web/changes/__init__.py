"""Changes to the web that one attempt sees: faults, other texts and names, and things put on a page."""
