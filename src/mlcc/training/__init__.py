"""Training, run folders and prediction. Needs the `train` extra."""
