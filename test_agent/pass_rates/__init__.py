"""Telling a real change in pass rates from chance: the statistics, the gate and the comparison of two runs."""
