"""Events become terminal lines and a run's folder."""
