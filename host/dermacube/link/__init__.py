"""Talking to a probe, real or simulated."""
