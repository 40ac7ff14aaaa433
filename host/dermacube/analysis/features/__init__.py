"""Named numbers that describe a lesion. docs/methods.md defines each, and says whose it is."""
