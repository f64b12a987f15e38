"""HAR files. docs/reference/frozen-sites.md says which parts count."""
