"""Plots, pages and terminal text, from numbers. matplotlib and jinja2 load only when something is drawn."""

from mlcc.report.clinical_plots import plot_calibration_curve, plot_decision_curve
from mlcc.report.plots import plot_claims, plot_differences, plot_rarity, plot_reliability

__all__ = [
    "plot_calibration_curve",
    "plot_claims",
    "plot_decision_curve",
    "plot_differences",
    "plot_rarity",
    "plot_reliability",
]
