"""Estimates of the test error: nested cross-validation, `assess`, `compare` and baselines."""
