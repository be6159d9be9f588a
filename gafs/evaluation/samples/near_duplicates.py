"""Detection of replicates: clusters of rows much closer to each other than to other rows."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from gafs.constraints import Indices
from gafs.utils.frames import take_submatrix

MIN_ROWS, MAX_COLUMNS, MIN_DISTINCT_VALUES = 30, 256, 11
SAMPLE_ROWS = 200  # rows tested for replicates before the full neighbour search
MAX_CLUSTER_SIZE, DIMENSION_NEIGHBOURS = 50, 10
MIN_GAP_RATIO = 1.4  # distance to the nearest non-member, divided by the cluster radius
MAX_P_VALUE = 1e-3  # p-value of the distance gap under the null hypothesis of independent rows
MIN_CLUSTERED_FRACTION = 0.2  # a lower fraction of rows is in clusters by chance


def find_near_duplicates(X: Any, row_indices: Indices, categorical: Indices) -> np.ndarray | None:
    """Return a cluster id for each of `row_indices`, or None if the data has no replicates.

    The rows must be distinct. Only columns with many values count: on the others, independent
    rows also form clusters.
    """
    if sparse.issparse(X) or len(row_indices) < MIN_ROWS:
        return None
    points, resolution = _scale_columns(X, row_indices, categorical)
    if points.shape[1] < 2:
        return None
    neighbour_count = min(MAX_CLUSTER_SIZE + DIMENSION_NEIGHBOURS, len(points) // 2)
    index = NearestNeighbors(n_neighbors=neighbour_count + 1, algorithm="brute").fit(points)
    sample = np.random.default_rng(0).permutation(len(points))[:SAMPLE_ROWS]
    distances = index.kneighbors(points[sample])[0][:, 1:].clip(resolution)
    if np.mean(_count_replicates(distances) > 0) < MIN_CLUSTERED_FRACTION:
        return None

    distances, neighbours = index.kneighbors(n_neighbors=neighbour_count)
    counts = _count_replicates(distances := distances.clip(resolution))
    is_replicate = np.arange(neighbour_count) < counts[:, None]
    # Adjacent clusters have no gap, so also link rows within the typical cluster radius.
    radius = np.quantile(distances[is_replicate], 0.9)
    max_size = max(5 * (np.median(counts[counts > 0]) + 1), len(points) / 50)
    for factor in (2, 1.5, 1.2, 1):  # too large a radius chains independent rows
        cluster_ids = _link_rows(neighbours, is_replicate | (distances <= factor * radius))
        if np.bincount(cluster_ids).max() <= max_size:
            return cluster_ids
    return _link_rows(neighbours, is_replicate)


def _count_replicates(distances: np.ndarray) -> np.ndarray:
    """Return the number of neighbours before a significant gap in each row of `distances`.

    Among independent rows of intrinsic dimension D, the ratio of the m-th distance to the next is
    below r with probability r ** (m * D). D is the Levina-Bickel estimate beyond the gap.
    """
    logs = np.log(distances)
    windows = np.lib.stride_tricks.sliding_window_view(logs[:, 1:], DIMENSION_NEIGHBOURS, axis=1)
    log_ratios = windows[:, :, -1] - windows.mean(axis=2)
    # Per-row estimates have high variance on clustered data, so average them.
    dimension = 1 / max(float(log_ratios[:, 0].mean()), 1e-3)
    gaps = np.diff(logs, axis=1)[:, : log_ratios.shape[1]]
    log_p_values = -np.arange(1, gaps.shape[1] + 1) * dimension * gaps
    is_gap = (gaps >= np.log(MIN_GAP_RATIO)) & (log_p_values <= np.log(MAX_P_VALUE))
    return np.where(is_gap.any(axis=1), (gaps * is_gap).argmax(axis=1) + 1, 0)


def _link_rows(neighbours: np.ndarray, is_linked: np.ndarray) -> np.ndarray:
    rows, count = np.nonzero(is_linked)[0], len(neighbours)
    graph = sparse.coo_array((np.ones(len(rows)), (rows, neighbours[is_linked])), (count, count))
    return connected_components(graph, directed=False)[1]


def _scale_columns(
    X: np.ndarray, row_indices: Indices, categorical: Indices
) -> tuple[np.ndarray, float]:
    """Return the standardised continuous columns, and their quantisation distance."""
    X = X if X.ndim == 2 else X[:, :, 0]
    columns = np.delete(np.arange(X.shape[1]), categorical)[:: 1 + X.shape[1] // MAX_COLUMNS]
    sampled_rows = row_indices[:: 1 + len(row_indices) // 1_000]
    sample = np.sort(take_submatrix(X, sampled_rows, columns), axis=0)
    steps = np.diff(sample := sample.astype(float), axis=0)
    is_continuous = (steps > 0).sum(axis=0) + 1 >= MIN_DISTINCT_VALUES
    # Exclude mostly constant columns, whose sparsity patterns form clusters.
    half = len(sample) // 2
    is_continuous &= ~(sample[half:] == sample[: len(sample) - half]).any(axis=0)
    if not is_continuous.any():
        return np.empty((len(row_indices), 0)), 0
    sample, steps = sample[:, is_continuous], steps[:, is_continuous]
    low, median, high = np.nanquantile(sample, [0.005, 0.5, 0.995], axis=0)
    scales = np.nanstd((sample.clip(low, high) - median) / (high - low), axis=0) * (high - low)
    if X.dtype == np.uint8:  # pixels share one scale
        scales[:] = scales.mean()
    points = np.empty((len(row_indices), len(scales)), np.float32)
    for start in range(0, len(points), 4_096):
        block = take_submatrix(X, row_indices[start : start + 4_096], columns[is_continuous])
        scaled = np.nan_to_num((block - median) / scales, copy=False)
        points[start : start + 4_096] = scaled.clip(-1e3, 1e3)
    rounding = np.where(steps > 0, steps, np.inf).min(axis=0) / scales
    return points, max(float(np.linalg.norm(rounding)) / 2, 1e-3 * np.sqrt(len(scales)))
