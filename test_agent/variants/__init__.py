"""What `mutate` and `perturb` share: running a case as it is, and then again with one thing changed."""
