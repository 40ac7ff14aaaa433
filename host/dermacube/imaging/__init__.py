"""Pure functions from raw frames to reflectance, colour and network input."""
