"""Crossover and mutation, with DEAP's signatures.

Like DEAP's, an operator changes its individuals in place, returns them in a tuple, and draws from
the global `random`. An individual is a mutable sequence with a 0 or a 1 for each gene.
"""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import tools

from gafs.constraints import Constraints, Mask


def cross_preserving_size(first: Any, second: Any) -> tuple[Any, Any]:
    """Redistribute the genes that only one parent has. Each child keeps its parent's size."""
    first_genes, second_genes = _find_exclusive_genes(first, second)
    genes = random.sample(first_genes + second_genes, len(first_genes) + len(second_genes))
    return _assign_genes(first, second, genes[: len(first_genes)], genes[len(first_genes) :])


def cross_by_region(first: Any, second: Any, coordinates: np.ndarray) -> tuple[Any, Any]:
    """Exchange the genes on one side of a random hyperplane. Each child keeps its parent's size.

    `coordinates` has a row for each gene, such as the position of a pixel.
    """
    direction = [random.gauss() for _ in range(coordinates.shape[1])]
    first_genes, second_genes = (
        sorted(genes, key=(coordinates @ direction).__getitem__)
        for genes in _find_exclusive_genes(first, second)
    )
    count = min(len(first_genes), len(second_genes))
    cut = random.randint(1, count - 1) if count > 1 else 0
    return _assign_genes(first, second, second_genes[:cut], first_genes[:cut])


def mutate_preserving_size(individual: Any) -> tuple[Any]:
    """Swap a gene half of the time, and otherwise add or remove one, with equal probability.

    Bit-flip mutation adds 15 pixels to a mask of 50 in 784 for each one that it removes.
    """
    is_selected, move = np.asarray(individual, dtype=bool), random.random()
    selected, unselected = np.flatnonzero(is_selected), np.flatnonzero(~is_selected)
    if move > 0.25 and len(selected):
        individual[random.choice(selected)] = 0
    if move < 0.75 and len(unselected):
        individual[random.choice(unselected)] = 1
    return (individual,)


def cross_uniformly(first: Any, second: Any) -> tuple[Any, Any]:
    return tools.cxUniform(first, second, indpb=0.5)


def flip_bits(individual: Any) -> tuple[Any]:
    return tools.mutFlipBit(individual, indpb=1 / len(individual))


def sample_uniformly(constraints: Constraints) -> Mask:
    """Return a mask that has each gene with probability 1/2."""
    return make_generator().random(constraints.n_genes) < 0.5


def sample_by_size(constraints: Constraints) -> Mask:
    """Return a random mask whose size is log-uniform within the limits."""
    size = np.exp(random.uniform(np.log(constraints.min_size), np.log(constraints.max_size + 1)))
    return constraints.take_top_genes(make_generator().permutation(constraints.n_genes), int(size))


def choose_by_rank[T](ranking: Sequence[T], mean_rank: float) -> T:
    """Return an item of `ranking` at an exponentially distributed index."""
    return ranking[int(random.expovariate(1 / mean_rank)) % len(ranking)]


def make_generator() -> np.random.Generator:
    """Return a NumPy generator that is seeded from the global `random`."""
    return np.random.default_rng(random.getrandbits(64))


def _find_exclusive_genes(first: Any, second: Any) -> tuple[list[int], list[int]]:
    difference = np.asarray(first, dtype=np.int8) - np.asarray(second, dtype=np.int8)
    return np.flatnonzero(difference > 0).tolist(), np.flatnonzero(difference < 0).tolist()


def _assign_genes(
    first: Any, second: Any, first_genes: list[int], second_genes: list[int]
) -> tuple[Any, Any]:
    for gene in first_genes:
        first[gene], second[gene] = 1, 0
    for gene in second_genes:
        first[gene], second[gene] = 0, 1
    return first, second
