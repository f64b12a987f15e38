"""One module or package for each file format. Each only parses, and yields cases."""
