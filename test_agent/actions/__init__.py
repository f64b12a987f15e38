"""What a case does. Each action yields an `Outcome`."""
