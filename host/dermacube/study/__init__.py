"""Training the networks and measuring how good they are."""
