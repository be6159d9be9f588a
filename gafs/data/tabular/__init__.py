"""Conversion of table cells to features, targets and groups."""
