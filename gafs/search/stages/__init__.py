"""The stages of a search. Each is a fitness function, operators and a budget, on one engine."""
