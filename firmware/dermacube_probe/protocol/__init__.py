"""What probe and host say to each other. The host imports nothing else of the firmware."""
