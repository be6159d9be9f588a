"""Encoders from table columns to numbers."""
