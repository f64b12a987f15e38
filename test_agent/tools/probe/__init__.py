"""Probes: one test for `@playwright/test`, whose result tells "it ran" apart from "the data is good"."""
