"""Adapters for users' estimators."""
