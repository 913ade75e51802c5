"""Plots, pages and terminal text, from numbers. matplotlib and jinja2 load only when something is drawn."""

from mlcc.report.comparison import write_comparison
from mlcc.report.evaluation import write_evaluation
from mlcc.report.page import Section, write_page
from mlcc.report.plots import plot_claims, plot_differences, plot_rarity, plot_reliability

__all__ = [
    "Section",
    "plot_claims",
    "plot_differences",
    "plot_rarity",
    "plot_reliability",
    "write_comparison",
    "write_evaluation",
    "write_page",
]
