"""`fit`: choosing a team's classes, and saying what that choice gains on held-out cases."""
