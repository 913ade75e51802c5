"""Fitting, storing and applying a calibration: a curve and thresholds. `mlcc.posthoc` is its public face."""
