"""From a capture or a photograph to a result, composed once."""
