"""From an instance and options to a checked result."""
