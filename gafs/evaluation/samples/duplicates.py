"""Detection of duplicate rows that are too frequent to be coincidental, and so cause leakage."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gafs.constraints import Indices
from gafs.utils.frames import take_submatrix

# Limits on the expected number of coincidental duplicates: in the table, and for one row.
MAX_EXPECTED_PAIRS, MAX_EXPECTED_PER_ROW = 0.01, 1.5
# Ratio of observed to expected pairs above which all repeated rare rows are duplicates. Correlated
# columns also raise the ratio, but leave most rare rows unique.
MIN_EXCESS_RATIO, MIN_EXCESS_RATIO_IF_COMMON = 10, 2.5
SAMPLED_COLUMNS = 200  # columns used to estimate the probability of a row


def find_duplicate_ids(X: Any, indices: Indices) -> np.ndarray | None:
    """Return an id per row of `indices`, shared by duplicates, or None if there are none."""
    halves = [digest[indices] for digest in _hash_row_halves(X)]
    _, first_rows, inverse, counts = np.unique_all(halves[0] + halves[1])
    if counts.max() == 1:
        return None
    # A row that repeats by coincidence also matches other rows on half of the columns.
    even, odd = [_count_occurrences(half)[first_rows] - counts for half in halves]
    n, probabilities = len(indices), _estimate_row_probabilities(X, indices, first_rows)
    expected = np.maximum(even * odd / n, n * probabilities)
    is_rare = expected < MAX_EXPECTED_PER_ROW
    pairs = (counts * (counts - 1))[is_rare].sum()
    expected_pairs = (counts * expected)[is_rare].sum()
    is_common = 2 * (counts[is_rare] > 1).sum() > is_rare.sum()
    min_ratio = MIN_EXCESS_RATIO_IF_COMMON if is_common else MIN_EXCESS_RATIO
    if pairs <= min_ratio * expected_pairs + 0.2 * n:
        is_rare = expected * n < MAX_EXPECTED_PAIRS * n**0.5
    is_duplicate = (counts > 1) & is_rare
    if not is_duplicate.any():
        return None
    return np.where(is_duplicate[inverse], first_rows[inverse], np.arange(len(indices)))


def merge_clusterings(*clusterings: np.ndarray | None) -> np.ndarray | None:
    """Return the connected component of each row under the union of `clusterings`."""
    codes = [np.unique(ids, return_inverse=True)[1] for ids in clusterings if ids is not None]
    if len(codes) < 2:
        return codes[0] if codes else None
    left, right = codes[0], codes[1] + codes[0].max() + 1
    links = sparse.coo_matrix((np.ones(len(left)), (left, right)), shape=(right.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][left]


def _hash_row_halves(X: Any) -> list[np.ndarray]:
    """Return two additive hashes per row of `X`: of its even and of its odd columns."""
    width = int(np.prod(X.shape[1:]))
    keys = np.random.default_rng(0).integers(2**63, size=(width, 2), dtype=np.uint64) * 2 + 1
    keys[0::2, 1] = keys[1::2, 0] = 0
    if sparse.issparse(X):
        X = X.tocsr()
        digests = sparse.csr_matrix((_mix_bits(X.data), X.indices, X.indptr), X.shape) @ keys
    else:
        X, step = X.reshape(len(X), -1), 1 + 2**19 // width
        if X.dtype == np.uint8:  # these sums are exact in float64, which can use BLAS
            keys = (keys >> np.uint64(20 + width.bit_length())).astype(float)
        convert = (lambda block: block.astype(float)) if X.dtype == np.uint8 else _mix_bits
        digests = np.vstack([convert(X[i : i + step]) @ keys for i in range(0, len(X), step)])
    even, odd = map(pd.util.hash_array, digests.T)
    return [even, odd * np.uint64(3)]


def _mix_bits(values: np.ndarray) -> np.ndarray:
    """Return the xorshifted bits of `values`. Zero maps to zero, and all NaNs to one value."""
    bits = np.where(np.isnan(values), np.inf, values + 0.0).astype(float).view(np.uint64)
    return bits ^ (bits >> np.uint64(29))


def _count_occurrences(values: np.ndarray) -> np.ndarray:
    """Return the number of occurrences of each element of `values`."""
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    return np.bincount(codes)[codes]


def _estimate_row_probabilities(X: Any, indices: Indices, first_rows: Indices) -> np.ndarray:
    """Return the probability of each distinct row, assuming independent columns."""
    if sparse.issparse(X):  # a column sample would be mostly zeros, so use the sparsity pattern
        nonzero = (take_submatrix(X, indices) != 0).astype(float)
        density = np.ravel(nonzero.mean(axis=0)).clip(1e-12, 1 - 1e-12)
        log_odds = np.log(density / (1 - density))
        return np.exp(nonzero[first_rows] @ log_odds + np.log1p(-density).sum())
    columns = np.arange(0, X.shape[1], 1 + X.shape[1] // SAMPLED_COLUMNS)
    sample = take_submatrix(X, indices, columns).reshape(len(indices), -1)
    frequencies = (_count_occurrences(column)[first_rows] / len(indices) for column in sample.T)
    return np.exp(sum(map(np.log, frequencies)))
