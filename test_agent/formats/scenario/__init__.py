"""`scenario/N`: a model carries out the steps of `scenarios/N.md`, and then the assertions hold."""
