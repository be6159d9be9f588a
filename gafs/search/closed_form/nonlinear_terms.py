"""Finds the curves and the interactions that explain the residuals of a least-squares fit.

There are too many to keep, so a term must be significant after a Bonferroni correction.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import chdtri, ndtri
from scipy.stats import rankdata

from gafs.constraints import Mask
from gafs.search.closed_form.criterion import Criterion, Terms
from gafs.search.closed_form.stepwise import Stepwise
from gafs.utils.clock import Deadline

SIGNIFICANCE_LEVEL = 0.01  # for each family of candidates, in each round
MAX_ROUNDS, MAX_NEW_TERMS, CANDIDATE_COUNT = 6, 30, 60
MAX_PARENTS, MAX_PAIRED_PARENTS, MAX_SCANNED_TARGETS = 24, 8, 3
MAX_SCAN_PRODUCTS, MIN_SCAN_ROWS = 2e9, 100  # limits for the scans of all pairs and all triples
CURVES = (np.positive, np.square, lambda z: np.sin(2 * z), lambda z: np.cos(3 * z))

type Product = tuple[int, ...]  # the indices of two or three linear terms
type Family = tuple[Terms, float]  # the best candidates of a scan, and the number of all


def add_nonlinear_terms(search: Stepwise, mask: Mask, deadline: Deadline) -> tuple[Stepwise, Mask]:
    """Alternate screening with selection. `search` has linear terms, and selects `mask`."""
    if not search.criterion.X.size:
        return search, mask
    screen = _Screen(search.criterion.terms)
    for round_index in range(MAX_ROUNDS):
        if deadline.has_passed:
            break
        criterion = search.criterion
        new_terms = screen.find_terms(criterion, mask, scan_all=round_index == 0)
        if not new_terms.values.size:
            break
        criterion = Criterion(criterion.terms.join(new_terms), criterion.sample, criterion.n_genes)
        search = replace(search, criterion=criterion)
        mask = min(search.select(), search.prune(mask), key=search.compute_value)
    return search, mask


class _Screen:
    """Candidates are functions of the normal scores of the linear terms."""

    def __init__(self, linear: Terms) -> None:
        self.genes, values = linear.genes[0], linear.values
        is_binary = ((values == values.min(axis=0)) | (values == values.max(axis=0))).all(axis=0)
        self.continuous, scores = np.flatnonzero(~is_binary), values.copy()
        ranks = rankdata(values[:, self.continuous], axis=0).astype(np.float32)
        scores[:, self.continuous] = ndtri(ranks / (len(values) + 1))
        self.scores = _standardize(_standardize(scores).clip(-2.5, 2.5))

    def find_terms(self, criterion: Criterion, mask: Mask, scan_all: bool) -> Terms:
        residuals = criterion.compute_residuals(mask)
        root = np.sqrt(criterion.sample.weights)[:, None]
        scanned = (residuals[:, :MAX_SCANNED_TARGETS] * root).astype(np.float32)
        families = [*self._scan_curves(scanned), *self._scan_partners(criterion, mask, scanned)]
        families += self._scan_all_products(scanned[:, 0]) if scan_all else []
        candidates = Terms(*map(np.hstack, zip(*(terms for terms, _ in families), strict=True)))
        counts = np.concatenate([np.full(terms.genes.shape[1], n) for terms, n in families])
        indices = _test_candidates(criterion, mask, residuals, candidates, counts)
        return Terms(candidates.values[:, indices], candidates.genes[:, indices])

    def _scan_curves(self, residuals: np.ndarray) -> Iterator[Family]:
        for curve in CURVES:
            values = _standardize(curve(self.scores[:, self.continuous]))
            best = _find_largest(((values.T @ residuals) ** 2).sum(axis=1), CANDIDATE_COUNT // 2)
            genes = np.full((3, len(best)), -1)
            genes[0] = self.genes[self.continuous[best]]
            yield Terms(values[:, best], genes), len(CURVES) * len(self.continuous)

    def _scan_partners(
        self, criterion: Criterion, mask: Mask, residuals: np.ndarray
    ) -> Iterator[Family]:
        """Scan the products of any term with the strongest selected terms, and with their pairs."""
        selected = np.flatnonzero(mask[self.genes])
        removal_errors = np.zeros(len(mask))
        removal_errors[mask] = criterion.estimate_removal_errors(mask, np.flatnonzero(mask))
        relevance = np.linalg.norm(criterion.correlations[selected], axis=1)
        strongest = selected[np.argsort(-removal_errors[self.genes[selected]] - relevance)].tolist()
        singles: list[Product] = [(index,) for index in sorted(strongest[:MAX_PARENTS])]
        pairs: list[Product] = [*combinations(sorted(strongest[:MAX_PAIRED_PARENTS]), 2)]
        for parents in (family for family in (singles, pairs) if family):
            factors = self._build_products(parents).values
            gains = np.sum(
                [((factors * column[:, None]).T @ self.scores) ** 2 for column in residuals.T],
                axis=0,
            )
            best = zip(
                *np.unravel_index(_find_largest(gains, CANDIDATE_COUNT), gains.shape), strict=True
            )
            yield self._build_products([(*parents[i], j) for i, j in best]), gains.size

    def _scan_all_products(self, residuals: np.ndarray) -> Iterator[Family]:
        """Scan all pairs and all triples, on as many rows as the limit on the work allows."""
        width = self.scores.shape[1]
        for order in (2, 3):
            n_rows = min(len(residuals), int(MAX_SCAN_PRODUCTS * (2 * order - 3) / width**order))
            if n_rows < MIN_SCAN_ROWS or width < order:
                continue
            scores, found = self.scores[:n_rows], []
            for prefix in [()] if order == 2 else [(index,) for index in range(width - 2)]:
                offset = sum(prefix) + len(prefix)
                factor = residuals[:n_rows] * scores[:, prefix].prod(axis=1)
                gains = np.abs((scores[:, offset:].T * factor) @ scores[:, offset:])
                np.fill_diagonal(gains, 0)
                partners = gains.argmax(axis=1)
                for i in _find_largest(gains.max(axis=1), 4 if prefix else CANDIDATE_COUNT):
                    found.append((gains[i, partners[i]], *prefix, i + offset, partners[i] + offset))
            products = [item[1:] for item in sorted(found, reverse=True)[:CANDIDATE_COUNT]]
            yield self._build_products(products), math.comb(width, order)

    def _build_products(self, products: list[Product]) -> Terms:
        products = sorted({tuple(sorted(product)) for product in products})
        values = np.column_stack([self.scores[:, product].prod(axis=1) for product in products])
        genes = [[*set(self.genes[[*product]].tolist()), -1, -1][:3] for product in products]
        return Terms(values, np.array(genes).T)


def _test_candidates(
    criterion: Criterion, mask: Mask, residuals: np.ndarray, candidates: Terms, counts: np.ndarray
) -> list[int]:
    """Return the significant `candidates`, by forward selection. `counts` sizes their families."""
    fit, sample = criterion.fit(mask), criterion.sample
    basis = criterion.X[:, fit.indices] @ fit.whitener.T
    values = criterion.centre_columns(candidates.values)
    values /= np.maximum(np.linalg.norm(values, axis=0), 1e-6)
    values -= basis @ (basis.T @ values)
    gram, covariances, rss = values.T @ values, values.T @ residuals, fit.rss
    # A sandwich estimate of the variance keeps rare values and unequal noise from passing the test.
    slopes = covariances[:, 0] / np.maximum(gram.diagonal(), 1e-6)
    squares = (residuals[:, :1] - values * slopes) ** 2
    inflation = np.einsum("ij,ij,ij->j", values, values, squares) * np.count_nonzero(sample.weights)
    inflation /= np.maximum(gram.diagonal() * squares.sum(axis=0), 1e-300)
    thresholds = chdtri(sample.target_count, SIGNIFICANCE_LEVEL / counts) * np.maximum(inflation, 1)
    dof, chosen = (sample.size - len(fit.indices)) * sample.target_count, list[int]()
    while len(chosen) < MAX_NEW_TERMS and len(gram):
        gains = (covariances**2).sum(axis=1) / np.maximum(gram.diagonal(), 1e-4)
        statistics = -dof * np.log(np.maximum(1 - gains / rss, 1e-9))
        if (excess := statistics - thresholds)[best := int(excess.argmax())] <= 0:
            break
        chosen.append(best)
        slopes = gram[best] / max(gram[best, best], 1e-4)
        covariances = covariances - np.outer(slopes, covariances[best])
        gram, rss = gram - np.outer(slopes, gram[best]), max(rss - gains[best], 1e-7)
    return chosen


def _find_largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the flat indices of up to `count` of the largest `values`."""
    return np.argsort(-values, axis=None, stable=True)[:count]


def _standardize(values: np.ndarray) -> np.ndarray:
    values = values - values.mean(axis=0)
    return values / np.maximum(values.std(axis=0), 1e-6)
