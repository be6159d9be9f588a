"""Forward selection and backward elimination on the criterion."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gafs.constraints import Constraints, Indices, Mask
from gafs.search.closed_form.criterion import NO_RIDGE, Criterion
from gafs.search.tradeoff import Tradeoff

BATCH_DIVISOR = 12  # a mask gains or loses this fraction of its genes in one step
MIN_LOOKAHEAD = 8  # genes that forward selection adds beyond its best mask


@dataclass
class Stepwise:
    criterion: Criterion
    tradeoff: Tradeoff
    constraints: Constraints
    _values: dict[bytes, float] = field(default_factory=dict, init=False)
    _pruned: dict[bytes, Indices] = field(default_factory=dict, init=False)

    def compute_value(self, mask: Mask) -> float:
        if (key := np.flatnonzero(mask).tobytes()) not in self._values:
            cost, error = self.constraints.compute_cost(mask), self.criterion.compute_error(mask)
            self._values[key] = float(self.tradeoff.compute_value(cost, error))
        return self._values[key]

    def rank_additions(self, mask: Mask, correlations: np.ndarray | None = None) -> Indices:
        """Return the genes that `mask` lacks and that have terms, best first."""
        genes = self.criterion.usable_genes[~mask[self.criterion.usable_genes]]
        errors = self.criterion.estimate_addition_errors(mask, genes, correlations)
        return self._sort_genes(mask, genes, errors, 1)

    def rank_removals(self, mask: Mask) -> Indices:
        """Return the optional genes of `mask`, least useful first."""
        genes = np.flatnonzero(mask & ~self.constraints.required_mask)
        return self._sort_genes(
            mask, genes, self.criterion.estimate_removal_errors(mask, genes), -1
        )

    def rank_genes(self, mask: Mask, max_size: int) -> Indices:
        """Rank the genes of `mask` by elimination, and then the others by forward selection."""
        removed, added, smaller = list[int](), list[int](), mask
        while len(genes := self.rank_removals(smaller)[: _get_batch_size(smaller)]):
            removed, smaller = [*genes[::-1], *removed], flip_genes(smaller, genes)
        while len(genes := self.rank_additions(mask)):
            is_last = self.constraints.count_features(mask) >= max_size
            # Under a ridge, a gene's rank depends less on the genes before it.
            count = _get_batch_size(mask) ** (1 if self.criterion.ridge == NO_RIDGE else 2)
            genes = genes if is_last else genes[:count]
            added, mask = [*added, *genes.tolist()], flip_genes(mask, genes)
            if is_last:
                break
        return np.concatenate([removed, added, np.flatnonzero(~mask)]).astype(int)

    def prune(self, mask: Mask) -> Mask:
        """Return `mask` within the size limits, less the genes that do not improve its value."""
        if (key := np.flatnonzero(mask).tobytes()) not in self._pruned:
            self._pruned[key] = np.flatnonzero(self._prune(mask | self.constraints.required_mask))
        return flip_genes(np.zeros_like(mask), self._pruned[key])

    def select(self) -> Mask:
        """Return the best mask of forward selection with lookahead, followed by pruning."""
        constraints = self.constraints
        best = mask = self.prune(constraints.required_mask)
        limit = min(self.criterion.sample.size / 3, 2 * constraints.max_size)
        while mask.sum() < min(max(1.5 * best.sum(), best.sum() + MIN_LOOKAHEAD), limit):
            if not len(genes := self.rank_additions(mask)[: _get_batch_size(mask)]):
                break
            if constraints.is_feasible(mask := flip_genes(mask, genes)):
                best = min(best, mask, key=self.compute_value)
        return min(self.prune(best), self.prune(mask), key=self.compute_value)

    def _prune(self, mask: Mask) -> Mask:
        constraints, count = self.constraints, self.constraints.count_features
        while (deficit := constraints.min_size - count(mask)) > 0:
            if not len(genes := self.rank_additions(mask)):
                genes = np.flatnonzero(~mask)
            mask = flip_genes(mask, genes[: min(deficit, _get_batch_size(mask))])
        while count(mask) > constraints.min_size:
            excess, genes = count(mask) - constraints.max_size, self.rank_removals(mask)
            genes = genes[count(mask) - constraints.sizes[genes] >= constraints.min_size]
            if not len(genes):
                break
            smaller = flip_genes(
                mask, genes[: np.clip(excess // constraints.sizes.max(), 1, _get_batch_size(mask))]
            )
            if excess <= 0 and self.compute_value(smaller) >= self.compute_value(mask):
                break
            mask = smaller
        if constraints.is_feasible(mask):
            return mask
        # Feature groups can step over the limits.
        return constraints.take_top_genes(self.rank_genes(mask, 0), count(mask))

    def _sort_genes(self, mask: Mask, genes: Indices, errors: Any, sign: int) -> Indices:
        costs = self.constraints.compute_cost(mask) + sign * self.constraints.costs[genes]
        return genes[np.argsort(self.tradeoff.compute_value(costs, errors), stable=True)]


def flip_genes(mask: Mask, genes: Any) -> Mask:
    flipped = mask.copy()
    flipped[genes] = ~mask[genes]
    return flipped


def _get_batch_size(mask: Mask) -> int:
    return 1 + np.count_nonzero(mask) // BATCH_DIVISOR
