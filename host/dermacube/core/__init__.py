"""The things that every other layer speaks of."""
