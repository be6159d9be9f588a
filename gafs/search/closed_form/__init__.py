"""Least squares as a fitness function that takes a fraction of a millisecond per mask."""
