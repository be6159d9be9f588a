"""Evaluation of a mask: tasks, validated data, cross-validation folds and metrics."""
