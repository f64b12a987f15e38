"""`mutate`: doing wrong things on purpose, to find the cases that pass anyway."""
