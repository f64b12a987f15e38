"""The product's words, and its dealings with files and processes."""
