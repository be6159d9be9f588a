"""The genetic algorithm, as ask and tell. It handles masks and scores, and never sees data."""
