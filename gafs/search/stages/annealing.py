"""A short simulated-annealing chain on the surrogate's loss, which swaps genes."""

import numpy as np

from gafs.constraints import Constraints, Indices, Mask
from gafs.search.stages.teacher import Parameters, Surrogate, SurrogateState, Teacher

BATCH_SIZE = 64  # swaps that are drawn and screened together
SCREENING_FRACTIONS = (1 / 16, 1 / 5)  # of the sampled rows; most swaps are rejected on these
MAX_UNSCREENED_SWAPS = 6  # per batch, of genes that have several columns


def anneal(
    shared: tuple[Teacher, Constraints, float],
    parameters: Parameters,
    mask: Mask,
    swap_count: int,
    temperature: float,
    seed: int,
) -> Mask:
    """Return the end of a chain from `mask`. `shared` ends with the relative loss per unit of cost.

    `temperature` is relative to the loss that the mask adds to the teacher's own, per gene.
    """
    (teacher, constraints, price), rng = shared, np.random.default_rng(seed)
    chain = _Chain(
        SurrogateState(Surrogate(teacher, parameters, mask, rng), mask), constraints, rng
    )
    loss = chain.state.loss
    scale = temperature * max(loss - chain.state.surrogate.min_loss, 0) / mask.sum()
    cost_penalties = constraints.costs * price * loss
    for batch in range(max(1, swap_count // BATCH_SIZE)):
        if batch % 4 == 0:
            importances = chain.state.estimate_importances()
        removed, added = chain.draw_swaps(importances)
        thresholds = (
            rng.exponential(scale, len(removed)) + cost_penalties[removed] - cost_penalties[added]
        )
        chain.try_swaps(removed, added, thresholds)
    return chain.state.mask


def resize(state: SurrogateState, size: int, constraints: Constraints) -> SurrogateState:
    """Remove the weakest genes, or add the most promising, a few at a time."""
    sign = 1 if size > constraints.count_features(state.mask) else -1
    while (gap := sign * (size - constraints.count_features(state.mask))) > 0:
        genes = np.flatnonzero(~state.mask if sign > 0 else state.mask & ~constraints.required_mask)
        order, mask = (
            np.argsort(-sign * state.estimate_importances()[genes], stable=True),
            state.mask.copy(),
        )
        mask[genes[order[: min(gap, 1 + mask.sum() // 12)]]] = sign > 0
        state = SurrogateState(state.surrogate, mask)
    return state


class _Chain:
    def __init__(
        self, state: SurrogateState, constraints: Constraints, rng: np.random.Generator
    ) -> None:
        self.state, self.constraints, self.rng = state, constraints, rng
        self.design = design = state.surrogate.design
        self.first_columns = np.zeros(constraints.n_genes, dtype=int)
        self.first_columns[design.gene_indices[::-1]] = np.arange(len(design.gene_indices))[::-1]
        self.has_one_column = np.bincount(design.gene_indices, minlength=constraints.n_genes) == 1

    def draw_swaps(self, importances: np.ndarray) -> tuple[Indices, Indices]:
        """Half swap a gene for a correlated one, and half a weak gene for a promising one."""
        mask, design, count = self.state.mask, self.design, BATCH_SIZE // 2
        selected, unselected = (
            np.flatnonzero(mask & ~self.constraints.required_mask),
            np.flatnonzero(~mask),
        )
        columns = np.flatnonzero(~mask[design.gene_indices])
        if not (len(selected) and len(columns)):
            return selected[:0], selected[:0]
        moved = self.rng.choice(selected, count)
        similarity = design.gram[self.first_columns[moved]] ** 2 / design.gram.diagonal()
        nearest = np.argsort(-similarity[:, columns], axis=1)
        similar = design.gene_indices[
            columns[nearest[np.arange(count), self._draw_ranks(5, len(columns))]]
        ]
        removals = selected[
            np.argsort(importances[selected])[
                self._draw_ranks(1 + len(selected) / 6, len(selected))
            ]
        ]
        additions = unselected[
            np.argsort(-importances[unselected])[self._draw_ranks(15, len(unselected))]
        ]
        order = self.rng.permutation(BATCH_SIZE)
        return np.append(moved, removals)[order], np.append(similar, additions)[order]

    def try_swaps(self, removed: Indices, added: Indices, thresholds: np.ndarray) -> None:
        """Accept each swap that raises the loss by less than its threshold."""
        for index in self._screen_swaps(removed, added, thresholds):
            child = self.state.mask.copy()
            if child[removed[index]] and not child[added[index]]:
                child[[removed[index], added[index]]] = False, True
                state = SurrogateState(self.state.surrogate, child)
                if state.loss < self.state.loss + thresholds[
                    index
                ] and self.constraints.is_feasible(child):
                    self.state = state

    def _draw_ranks(self, mean: float, limit: int) -> Indices:
        return (self.rng.geometric(1 / mean, BATCH_SIZE // 2) - 1) % limit

    def _screen_swaps(self, removed: Indices, added: Indices, thresholds: np.ndarray) -> Indices:
        """Return the indices of the swaps that small subsamples of the rows do not reject."""
        is_simple = self.has_one_column[removed] & self.has_one_column[added]
        active, n_rows = np.flatnonzero(is_simple), len(self.state.losses)
        for count in (max(300, round(fraction * n_rows)) for fraction in SCREENING_FRACTIONS):
            if len(active) and count < n_rows / 2:
                first = self.rng.integers(n_rows - count)
                columns = self.first_columns[removed[active]], self.first_columns[added[active]]
                changes = self.state.compute_swap_changes(*columns, slice(first, first + count))
                active = active[changes.mean(axis=1) < thresholds[active]]
        return np.append(active, np.flatnonzero(~is_simple)[:MAX_UNSCREENED_SWAPS])
