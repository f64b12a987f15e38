"""What the cases visit: the fixture server, frozen sites and the suite's services."""
