"""Running a search's subproblems on threads or a cluster."""
