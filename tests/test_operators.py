import random
from functools import partial

import numpy as np
import pytest

from gafs import operators

GRID = np.indices((8, 8)).reshape(2, -1).T
CONTAINERS = [list, bytearray, np.array]


def make_individual(container, size):
    return container([int(gene < size) for gene in random.sample(range(64), 64)])


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "cross", [operators.cross_preserving_size, partial(operators.cross_by_region, coordinates=GRID)]
)
def test_crossover_preserves_sizes_and_gene_counts(cross, container):
    random.seed(0)
    changed_count = 0
    for _ in range(50):
        parents = [make_individual(container, random.randint(0, 64)) for _ in range(2)]
        before = np.array([*map(list, parents)])
        after = np.array([*map(list, cross(*parents))])
        assert (after.sum(axis=0) == before.sum(axis=0)).all()
        assert (after.sum(axis=1) == before.sum(axis=1)).all()
        changed_count += (after != before).any()
    assert changed_count > 30


def test_region_crossover_exchanges_one_end_of_an_axis():
    random.seed(0)
    for _ in range(20):
        even, odd = [1, 0] * 20, [0, 1] * 20
        child = operators.cross_by_region(even, odd, np.arange(40)[:, None])[0]
        assert np.count_nonzero(np.diff(child[::2])) == 1


@pytest.mark.parametrize("container", CONTAINERS)
def test_mutation_changes_at_most_two_genes_and_preserves_mean_size(container):
    random.seed(0)
    sizes = []
    for _ in range(500):
        before = list(individual := make_individual(container, 5))
        [child] = operators.mutate_preserving_size(individual)
        assert 1 <= np.count_nonzero(np.array(list(child)) != before) <= 2
        sizes.append(sum(child))
    assert np.mean(sizes) == pytest.approx(5, abs=0.15)
