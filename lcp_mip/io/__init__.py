"""Tables, instances and teams on disk."""
