"""A folder becomes settings and selected cases."""
