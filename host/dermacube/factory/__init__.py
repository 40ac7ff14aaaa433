"""The end-of-line test."""
