"""Datasets that are loaded by name."""
