"""Validated data, dependence between rows, and cross-validation folds."""
