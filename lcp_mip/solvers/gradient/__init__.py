"""The logistic class, fitted by gradient ascent."""
