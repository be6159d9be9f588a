"""Converts what earlier formats stored, as it is loaded."""
