"""What clinical reporting (TRIPOD+AI) asks of each label: its figures and its two curves."""
