"""The exact search: compiled kernels, bounds, and the units of work built on them."""
