"""Cases become events."""
