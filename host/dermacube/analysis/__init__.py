"""Pure functions that judge and measure a cube."""
