"""What one attempt works with: its programs, its app, its model and its web."""
