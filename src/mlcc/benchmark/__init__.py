"""A grid of runs, and its tables."""
