"""The constraints on masks: feature groups, required features, size limits and costs."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gafs.exceptions import InvalidInputError, reject_invalid_input
from gafs.utils.checks import check_count, find_column_index

type Mask = NDArray[np.bool_]
type Indices = NDArray[np.intp]


class Constraints:
    """Tests and repairs masks.

    A mask has one bit for each gene: a feature, or a group of features that are selected together.
    Sizes and limits always count features.
    """

    def __init__(
        self,
        names: Sequence[str],
        min_features: int = 1,
        max_features: int | None = None,
        keep: Any = None,
        feature_groups: Any = None,
        feature_costs: Any = None,
    ) -> None:
        self.names = list(names)
        self.gene_indices = _assign_genes(feature_groups, self.names)
        self.feature_costs = _resolve_costs(feature_costs, self.names)
        self.sizes = np.bincount(self.gene_indices)
        self.costs = np.bincount(self.gene_indices, self.feature_costs)
        self.n_genes = len(self.sizes)
        self.required_mask = self.build_mask(keep, "keep")
        self._set_limits(min_features, max_features)

    def compute_cost(self, mask: Mask) -> float:
        return float(self.costs[mask].sum())

    @cached_property
    def unit_cost(self) -> float:
        """The lowest positive cost of a gene, or 1 if all are free."""
        return float(self.costs[self.costs > 0].min()) if self.costs.any() else 1.0

    def count_features(self, mask: Mask) -> int:
        return int(self.sizes[mask].sum())

    def expand_mask(self, mask: Mask) -> Mask:
        """Return `mask` with one bit for each feature, and not for each gene."""
        return mask[self.gene_indices]

    def is_feasible(self, mask: Mask) -> bool:
        has_required = bool(mask[self.required_mask].all())
        return has_required and self.min_size <= self.count_features(mask) <= self.max_size

    def restrict_size_range(self, min_size: int, max_size: int) -> Self:
        """Return a copy with tighter size limits."""
        other = copy(self)
        other.min_size, other.max_size = max(min_size, self.min_size), min(max_size, self.max_size)
        return other

    def with_required_genes(self, mask: Mask) -> Self:
        other = copy(self)
        other.required_mask = self.required_mask | mask
        return other

    def restrict_to_size(self, size: int) -> Self:
        """Return a copy that is limited to `size`, as closely as feature groups allow."""
        margin = int(self.sizes.max()) - 1
        return self.restrict_size_range(size - margin, size + margin)

    def build_mask(self, columns: Any, parameter: str) -> Mask:
        """Return the mask of the genes of `columns`, which are names or indices."""
        mask = np.zeros(self.n_genes, dtype=bool)
        mask[self.gene_indices[find_column_indices(columns, self.names, parameter)]] = True
        return mask

    def repair_mask(self, mask: Mask, rng: np.random.Generator) -> Mask:
        """Return `mask` with the fewest random changes that make it feasible."""
        if self.is_feasible(mask):
            return mask
        shuffled = rng.permutation(self.n_genes)
        ranking = shuffled[np.argsort(~mask[shuffled], kind="stable")]
        return self.take_top_genes(ranking, self.count_features(mask | self.required_mask))

    def take_top_genes(self, ranking: Indices, size: int) -> Mask:
        """Return the feasible mask of about `size` features that is first in `ranking`."""
        free = ranking[~self.required_mask[ranking]]
        totals = np.cumsum(np.append(self.count_features(self.required_mask), self.sizes[free]))
        feasible = np.flatnonzero((totals >= self.min_size) & (totals <= self.max_size))
        mask = self.required_mask.copy()
        if len(feasible):
            mask[free[: feasible[np.abs(totals[feasible] - size).argmin()]]] = True
        else:
            mask[self._solve_subset_sum(free)] = True
        return mask

    def _solve_subset_sum(self, free: Indices) -> list[int]:
        """Choose genes from `free` when no prefix of it has a feasible size."""
        base = self.count_features(self.required_mask)
        bit_mask = (1 << (self.max_size - base + 1)) - 1
        reachable = [1]  # bit s of entry i is set if some of the first i genes sum to s
        for gene in free:
            reachable.append((reachable[-1] | reachable[-1] << int(self.sizes[gene])) & bit_mask)
            if reachable[-1] >> (self.min_size - base):
                break
        else:
            limits = f"{self.min_size} to {self.max_size} features"
            raise InvalidInputError(f"no choice of whole feature_groups has {limits}")
        remaining, genes = reachable[-1].bit_length() - 1, []
        for i in reversed(range(len(reachable) - 1)):
            if not reachable[i] >> remaining & 1:
                genes.append(int(free[i]))
                remaining -= int(self.sizes[free[i]])
        return genes

    def _set_limits(self, min_features: int, max_features: int | None) -> None:
        n_features, n_required = len(self.names), self.count_features(self.required_mask)
        min_size = check_count("min_features", min_features)
        max_size = n_features if max_features is None else check_count("max_features", max_features)
        if min_size > n_features:
            raise InvalidInputError(f"{min_size} features are needed; there are only {n_features}")
        if min_size > max_size:
            raise InvalidInputError(f"min_features ({min_size}) is above max_features ({max_size})")
        if n_required > max_size:
            raise InvalidInputError(f"keep holds {n_required} features; max_features is {max_size}")
        self.min_size, self.max_size = max(min_size, n_required), min(max_size, n_features)
        # Raises if feature_groups cannot meet the limits.
        self.take_top_genes(np.arange(self.n_genes), self.min_size)


def find_column_indices(columns: Any, names: list[str], parameter: str) -> list[int]:
    if columns is None:
        return []
    items = [columns] if np.isscalar(columns) else columns
    return [find_column_index(column, names, parameter) for column in items]


def _assign_genes(groups: Any, names: list[str]) -> Indices:
    """Return each feature's gene index. `groups` is lists of features, or a dict of them."""
    roots = np.arange(len(names))
    grouped: set[int] = set()
    groups = groups.values() if isinstance(groups, Mapping) else groups
    for group in () if groups is None else groups:
        if np.isscalar(group):
            raise InvalidInputError(f"feature_groups takes a list for each group, not {group!r}")
        members = find_column_indices(group, names, "feature_groups")
        if shared := grouped.intersection(members):
            raise InvalidInputError(f"feature_groups: {names[min(shared)]!r} is in two groups")
        grouped.update(members)
        roots[members] = min(members, default=0)
    return np.unique(roots, return_inverse=True)[1]


def _resolve_costs(value: Any, names: list[str]) -> NDArray[np.float64]:
    """Return each feature's cost, from a full list or from a dict with a default of 1."""
    costs = np.ones(len(names))
    if hasattr(value, "items"):
        for column, cost in value.items():
            index = find_column_index(column, names, "feature_costs")
            with reject_invalid_input(f"feature_costs[{column!r}]"):
                costs[index] = cost
    elif value is not None:
        with reject_invalid_input("feature_costs"):
            costs = np.array(value, dtype=float)
    if costs.shape != (len(names),):
        raise InvalidInputError(f"feature_costs has {costs.size} values for {len(names)} features")
    if len(invalid := np.flatnonzero(~np.isfinite(costs) | (costs < 0))):
        name, cost = names[invalid[0]], costs[invalid[0]]
        raise InvalidInputError(f"feature_costs must be 0 or more, but {name!r} costs {cost}")
    return costs
