"""HAR files. docs/frozen-sites.md says which parts count."""
