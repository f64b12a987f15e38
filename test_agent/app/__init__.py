"""Starting the app under test, resetting it, and stopping it."""
