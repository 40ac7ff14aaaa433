"""What the probe can be put on: targets, generated lesions and lifted photographs."""
