"""From a problem to a solution, knowing only codes and losses."""
