"""Builds the least-squares search that suits a problem."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from gafs.constraints import Indices, Mask
from gafs.evaluation.design_matrix import DesignMatrix
from gafs.evaluation.samples.folds import make_folds
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.search.closed_form.criterion import Criterion, Terms, compute_log_binomial
from gafs.search.closed_form.nonlinear_terms import add_nonlinear_terms
from gafs.search.closed_form.relief import find_interacting_genes
from gafs.search.closed_form.sample import build_linear_terms, build_sample
from gafs.search.closed_form.shrinkage import choose_shrinkage
from gafs.search.closed_form.stepwise import Stepwise
from gafs.search.plan import interpolate
from gafs.search.problem import Problem
from gafs.search.tradeoff import Tradeoff
from gafs.utils.clock import Deadline

FOLD_COUNT = 5
ERROR_RATE_PER_LOSS = 0.5  # a typical ratio, for a given pressure
MIN_ANNEALED_GENES = 10  # real fits soon try the neighbours of a smaller mask
MIN_COMPONENT_VARIANCE = 0.5  # the fraction that the teacher's inputs must explain


class ClosedForm:
    """Nothing here depends on the seed, so that the seed barely changes the selected subset."""

    def __init__(self, problem: Problem, deadline: Deadline) -> None:
        self.problem, self.deadline = problem, deadline

    @cached_property
    def design(self) -> DesignMatrix:
        return self._build_design(self.problem.rows)

    @cached_property
    def linear_search(self) -> tuple[Stepwise, Mask]:
        """The search on linear terms, and its greedy selection."""
        search = self.build_search(self.design, build_linear_terms(self.design))
        return search, search.select()

    @cached_property
    def needs_surrogate(self) -> bool:
        """Whether the signal is spread over many columns that a few components describe."""
        if not self.problem.plan.swaps or not self.design.X.size:
            return False
        is_large = self.linear_search[1].sum() >= MIN_ANNEALED_GENES
        return is_large and self.design.compute_component_variance() >= MIN_COMPONENT_VARIANCE

    @cached_property
    def full_search(self) -> tuple[Stepwise, Mask]:
        """The search with nonlinear terms, unless the surrogate models them, and its selection."""
        if self.needs_surrogate:
            return self.linear_search
        return add_nonlinear_terms(*self.linear_search, self.deadline.take_fraction(0.4))

    def choose_search(self) -> tuple[Stepwise, Mask]:
        """Return `full_search`, or with few rows, a ridge search if cross-validation favours it."""
        if self.needs_surrogate or not self.problem.plan.has_few_rows or not self.design.X.size:
            return self.full_search
        return choose_shrinkage(*self.full_search, self._generate_folds(), self.design.cluster_ids)

    def list_alternatives(self, best: Mask) -> list[Mask]:
        """Return masks that may beat `best` with an estimator that sees less, or more."""
        (search, mask), constraints = self.full_search, self.problem.constraints
        masks = [self.linear_search[1], mask]
        if len(genes := find_interacting_genes(self.design, search.criterion, best)):
            is_significant = search.criterion.compute_error(best) < 100
            union = (best & is_significant) | constraints.required_mask
            union[genes] = True
            ranking = search.rank_genes(union, 0)
            ranking = ranking[np.argsort(~np.isin(ranking, genes), stable=True)]
            masks.append(constraints.take_top_genes(ranking, constraints.count_features(union)))
        return masks

    def compute_optimism(self, mask: Mask, incumbent: Mask) -> float:
        """Return how far selection on these rows may favour `mask`, over the incumbent's loss.

        That is the extended BIC's penalty for the choice of the genes that `incumbent` lacks.
        """
        problem, added_count = self.problem, np.count_nonzero(mask & ~incumbent)
        if not problem.is_guided or problem.is_population or np.array_equal(mask, problem.start):
            return 0
        sample = self.linear_search[0].criterion.sample
        choices = compute_log_binomial(np.count_nonzero(~incumbent), added_count)
        return 2 * choices / (sample.size * sample.target_count)

    def correlate_residuals(self, mask: Mask, residuals: np.ndarray) -> np.ndarray:
        """Return the terms' correlations with `residuals`, at the scale of `mask`'s fit."""
        criterion = self.full_search[0].criterion
        centred = criterion.centre_columns(residuals[self.design.row_indices[: len(criterion.X)]])
        scale = criterion.fit(mask).rss ** 0.5 / (np.linalg.norm(centred) or 1)
        return criterion.X.T @ centred * scale

    def build_search(
        self, design: DesignMatrix, terms: Terms, targets: np.ndarray | None = None
    ) -> Stepwise:
        problem, constraints = self.problem, self.problem.constraints
        criterion = Criterion(terms, build_sample(design, terms, targets), constraints.n_genes)
        is_rate = problem.metric.name != "r2"
        tradeoff = Tradeoff(problem.objective, fe_per_loss=ERROR_RATE_PER_LOSS if is_rate else 1)
        return Stepwise(criterion, tradeoff, constraints)

    def _build_design(self, rows: ValidatedData) -> DesignMatrix:
        is_balanced = self.problem.metric.balanced is True
        return DesignMatrix(rows, np.arange(len(rows)), self.problem.constraints, is_balanced, 0)

    def _generate_folds(self) -> Iterator[tuple[Stepwise, Indices]]:
        """Yield a search for each fold, in which its test rows have no weight, and those rows."""
        design, rows, search = self.design, self.problem.rows, self.full_search[0]
        terms, sample = search.criterion.terms, search.criterion.sample
        indices, deadline = (
            design.row_indices[: len(sample.weights)],
            self.deadline.take_fraction(0.7),
        )
        repeats = 1 if design.is_screened else round(interpolate(len(indices), (100, 500), (2, 1)))
        splits = (make_folds(rows.take_rows(indices), FOLD_COUNT, seed) for seed in range(repeats))
        for train, test in chain.from_iterable(splits):
            if deadline.has_passed:
                return
            is_train = np.isin(np.arange(len(indices)), train)
            size = max(sample.size * is_train.mean(), 3)
            fold_sample = sample._replace(weights=sample.weights * is_train, size=size)
            fold_terms = self._screen_again(terms, indices[train]) if design.is_screened else terms
            criterion = Criterion(fold_terms, fold_sample, search.constraints.n_genes)
            yield replace(search, criterion=criterion), test

    def _screen_again(self, terms: Terms, train: Indices) -> Terms:
        """Return `terms` with the columns that are the most relevant in the rows `train` alone."""
        rows = self.problem.rows
        weights = rows.get_weights(slice(None)) * np.isin(np.arange(len(rows)), train)
        design = self._build_design(replace(rows, weights=weights))
        linear = build_linear_terms(design)._replace(values=design.X[: len(terms.values)])
        return linear.join(Terms(*(array[:, self.design.X.shape[1] :] for array in terms)))
