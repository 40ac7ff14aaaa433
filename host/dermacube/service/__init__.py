"""Field service: diagnosis and upkeep."""
