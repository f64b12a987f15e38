"""The JSON Schemas for editors, made from the declarations that validate the files."""
