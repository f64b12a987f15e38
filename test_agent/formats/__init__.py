"""How each kind of case is loaded and run."""
