"""The exact search: compiled kernels, bounds, and the jobs built on them."""
