"""The path MIP: prices, reduced-cost fixing, and a Pyomo model of what survives."""
