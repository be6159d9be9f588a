"""Plotly figures and the HTML report of a result. Each figure displays in a notebook."""

from gafs.report.figures.images import generations_figure, mask_figure, samples_figure
from gafs.report.figures.outcomes import (
    classes_figure,
    comparison_figure,
    predictions_figure,
    stability_figure,
)
from gafs.report.figures.search import features_figure, front_figure, history_figure
from gafs.report.html import render_report as render_report
from gafs.report.html import write_report

__all__ = [
    "classes_figure",
    "comparison_figure",
    "features_figure",
    "front_figure",
    "generations_figure",
    "history_figure",
    "mask_figure",
    "predictions_figure",
    "samples_figure",
    "stability_figure",
    "write_report",
]
