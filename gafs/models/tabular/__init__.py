"""The built-in estimators for tables."""
