"""Calibrators and thresholds, fitted to a trained model's scores."""

from mlcc.posthoc.calibrator import Calibrator, cross_fit

__all__ = ["Calibrator", "cross_fit"]
