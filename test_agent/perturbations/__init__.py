"""`perturb`: running the real agent on a web that misbehaves."""
