"""The flow MIP: the whole problem as one Pyomo model."""
