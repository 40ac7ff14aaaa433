"""The command line: thin callers, which import what they need only when run."""
