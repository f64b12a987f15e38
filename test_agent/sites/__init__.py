"""What the cases visit: the fixture server and the suite's services."""
