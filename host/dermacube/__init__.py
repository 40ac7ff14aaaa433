"""The host of the dermacube dermoscope. docs/python.md introduces its interface."""
