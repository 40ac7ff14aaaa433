"""Measuring a unit on targets."""
