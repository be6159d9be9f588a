"""Plotly figures of a result."""
