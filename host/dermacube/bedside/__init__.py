"""Taking and keeping a capture."""
