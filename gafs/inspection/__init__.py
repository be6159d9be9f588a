"""Substitutes for the selected features, and target leakage."""
