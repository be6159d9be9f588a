"""The ridge penalty that suits a matrix, and a whitening transform that respects that penalty.

The signal of collinear columns, such as spectra, lies in directions of very low variance. A penalty
of ordinary size erases them, and gradient descent does not reach them.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

RELATIVE_ALPHAS = np.logspace(-11, 2, 27)  # multiples of the largest eigenvalue
MAX_ROWS, MAX_RANK = 4_000, 1_500  # limits for the eigendecomposition
MAX_WHITENED_CELLS = 4_000_000
# Whitening equalises eigenvalues above WHITENING_FLOOR times the largest penalty that
# raises the error by at most the factor MAX_ERROR_RATIO.
WHITENING_FLOOR, MAX_ERROR_RATIO = 100, 1.02


class Whitening(NamedTuple):
    alpha: float = 1.0  # the ridge penalty on X
    basis: np.ndarray | None = None  # None if X is not whitened
    whitened_alpha: float = 1.0  # the equivalent penalty on X @ basis
    noise_variance: float = 1.0  # the ridge's estimated test error, per target

    def transform(self, X: Any) -> Any:
        return X if self.basis is None else X @ self.basis


def fit_whitening(X: Any, targets: np.ndarray, weights: np.ndarray | None) -> Whitening:
    """Choose the ridge penalty by leave-one-out error, and whiten dense `X` above it.

    The rows must be shuffled: a large `X` is subsampled, which does not bias the penalty.
    """
    (row_count, width), is_dense = X.shape, not sparse.issparse(X)
    n_rows = min(row_count, MAX_RANK if width > MAX_RANK else MAX_ROWS)
    weights = np.ones(n_rows) if weights is None else weights[:n_rows] / weights[:n_rows].mean()
    root, X, targets = np.sqrt(weights)[:, None], X[:n_rows].astype(float), targets[:n_rows]
    targets = root * (targets - np.average(targets, axis=0, weights=weights))
    is_wide = width > n_rows
    if is_wide:  # centring the kernel matrix keeps a sparse X sparse
        centring = root * (np.eye(n_rows) - weights / n_rows)
        kernel = X @ X.T
        eigenvalues, axes = np.linalg.eigh(centring @ (kernel @ centring.T))
    else:
        X = X if is_dense else X.toarray()
        X = root * (X - weights @ X / n_rows)
        eigenvalues, axes = np.linalg.eigh(X.T @ X)
    if not (is_nonzero := eigenvalues > 1e-13 * max(eigenvalues[-1], 1)).any():
        return Whitening()
    if is_wide:
        eigenvalues, axes = eigenvalues[is_nonzero], axes[:, is_nonzero]
    eigenvalues = np.maximum(eigenvalues, 1e-13 * eigenvalues[-1])
    alphas = RELATIVE_ALPHAS * eigenvalues[-1]
    components = axes if is_wide else X @ (axes / eigenvalues**0.5)
    errors = _compute_loo_errors(components, eigenvalues, alphas, targets, weights)
    alpha, max_alpha = (
        alphas[errors.argmin()],
        alphas[errors <= MAX_ERROR_RATIO * errors.min()].max(),
    )
    noise_variance = max(float(errors.min()), 1e-4)
    is_large = row_count * width > MAX_WHITENED_CELLS
    if not is_dense or (row_count > n_rows if is_wide else is_large):
        return Whitening(alpha, None, alpha, noise_variance)
    floor = WHITENING_FLOOR * max_alpha
    scaled = axes * np.sqrt((n_rows + floor) / (eigenvalues + floor))
    # L2-penalised weights lie in the row space, so wide input is projected onto it.
    basis = X.T @ (centring.T @ scaled / eigenvalues**0.5) if is_wide else scaled @ axes.T
    whitened_alpha = alpha * (n_rows + floor) / floor
    return Whitening(alpha, basis.astype(np.float32), whitened_alpha, noise_variance)


def _compute_loo_errors(
    components: np.ndarray,
    eigenvalues: np.ndarray,
    alphas: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Return ridge regression's mean squared leave-one-out error for each of `alphas`."""
    factors = eigenvalues[:, None] / (eigenvalues[:, None] + alphas)
    leverages = components**2 @ factors + weights[:, None] / len(weights)
    squares = sum(
        (target[:, None] - components @ (factors * (target @ components)[:, None])) ** 2
        for target in targets.T
    )
    return (squares / np.maximum(1 - leverages, 1e-12) ** 2).mean(axis=0) / targets.shape[1]
