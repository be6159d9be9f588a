"""Blocks of consecutive times, used as resampling units for autocorrelated rows."""

from dataclasses import replace

import numpy as np

from gafs.evaluation.predictions import FoldPredictions
from gafs.evaluation.samples.validated_data import ValidatedData

MIN_BLOCKS = 4
BLOCK_LENGTH_FACTOR = 3  # autocorrelation times in one block


def choose_block_count(rows: ValidatedData, fold: FoldPredictions) -> int:
    """Return the number of approximately independent blocks in the test rows of `fold`."""
    order = np.argsort(rows.take_rows(fold.test).times, stable=True)
    y = rows.y[fold.test]
    residuals = rows.task.compute_residuals(y, fold.predictions)
    series = np.nan_to_num(np.hstack([rows.task.encode_targets(y), residuals])[order]).T
    time = max(map(_estimate_autocorrelation_time, series[:: 1 + len(series) // 32]))
    return max(MIN_BLOCKS, int(len(order) / (BLOCK_LENGTH_FACTOR * time)))


def assign_time_blocks(
    rows: ValidatedData, test_indices: np.ndarray, block_count: int
) -> ValidatedData:
    """Return `rows` with one cluster per block of `test_indices`. No group is split."""
    assert rows.times is not None
    indices = np.unique(test_indices)
    indices = indices[np.argsort(rows.times[indices], stable=True)]
    cluster_ids = rows.cluster_ids[indices]
    _, first_ranks, inverse = np.unique(cluster_ids, return_index=True, return_inverse=True)
    block_ids = np.zeros(len(rows), int)
    block_ids[indices] = first_ranks[inverse] * block_count // len(indices)
    return replace(rows, linked_ids=block_ids)


def _estimate_autocorrelation_time(series: np.ndarray) -> float:
    """Return 1 + 2·Σ autocorrelations, truncated at the first insignificant lag."""
    centred = series - series.mean()
    covariances = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * len(series))) ** 2)[: len(series)]
    if not covariances[0] > 1e-12:
        return 1.0
    correlations = covariances[1:] / covariances[0]
    lag_count = np.argmax(np.pad(correlations, (0, 1)) < 1 / np.sqrt(len(series)))
    return float(1 + 2 * correlations[:lag_count].sum())
