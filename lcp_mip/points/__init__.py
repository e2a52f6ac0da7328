"""Scores → scorecard: which lines, and how many points. solvers.md has the method."""
