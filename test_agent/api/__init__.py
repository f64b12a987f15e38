"""Running a suite, for a Python program and for the command line alike. `test_agent` names the public part."""
