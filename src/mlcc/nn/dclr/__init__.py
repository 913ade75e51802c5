"""Dynamic correlation learning and regularisation."""
