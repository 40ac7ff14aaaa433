"""The bedside, in a browser."""
