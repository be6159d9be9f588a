"""Measures whether the rows that share a value of a column are repeated measurements."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gafs.evaluation.samples.validation import compute_ranks

# Minimum level counts: for any test, for a balanced or sorted column, and for any other column.
MIN_LEVELS, MIN_REGULAR_LEVELS, MANY_LEVELS = 6, 10, 20
MAX_SMALL_LEVEL_ROWS = 10  # upper limit on the mean number of rows per level
MIN_REPEATED_FRACTION = 0.3  # minimum fraction of rows in levels with two or more rows
MAX_LEVEL_FRACTION = 0.25  # maximum fraction of rows in the largest level
WEAK_ICC, MIN_FEATURE_ICC, HIGH_ICC, MIN_TARGET_ICC = 0.15, 0.45, 0.6, 0.9
MIN_T_STATISTIC = 4
MIN_SERIAL_NUMBER = 10_000
MAX_REFERENCE_COLUMNS, MAX_PAIRS, MIN_SAMPLE_ROWS = 32, 1_000, 20_000


class RowDistances:
    """Squared distances between rows by column, scaled to a mean of 1 for a random pair."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._table = table.iloc[:, :: 1 + table.shape[1] // (MAX_REFERENCE_COLUMNS + 1)]
        self.names = self._table.columns

    def compute_distances(self, first_rows: np.ndarray, second_rows: np.ndarray) -> np.ndarray:
        return self._compute_raw_distances(first_rows, second_rows) / self._scales

    def _compute_raw_distances(self, first_rows: np.ndarray, second_rows: np.ndarray) -> np.ndarray:
        values, is_category = self._encoding
        differences = values[first_rows] - values[second_rows]
        return np.where(is_category, differences != 0, differences**2)

    @cached_property
    def _scales(self) -> np.ndarray:
        pairs = np.random.default_rng(0).integers(len(self._table), size=(2, 4 * MAX_PAIRS))
        return np.maximum(self._compute_raw_distances(*pairs).mean(axis=0), 1e-12)

    @cached_property
    def _encoding(self) -> tuple[np.ndarray, np.ndarray]:
        values = np.empty(self._table.shape, np.float32, order="F")
        for index, (_, column) in enumerate(self._table.items()):
            values[:, index] = _encode_column(column)
        return values, np.array([dtype.kind not in "iuf" for dtype in self._table.dtypes], bool)


@dataclass
class Partition:
    """The rows by their level: the rank of their value in one column, or -1 if it is missing."""

    name: str  # the column name
    label: str  # the description in messages
    column: pd.Series
    features: RowDistances
    target: RowDistances

    @cached_property
    def codes(self) -> np.ndarray:
        return encode_levels(self.column)

    @property
    def is_numeric(self) -> bool:
        return self.column.dtype.kind in "iuf"

    @property
    def is_counter(self) -> bool:
        """Whether it counts equal levels in order, from a start that is no dose, age or year."""
        start, expected = self.column.min(), np.arange(len(self.sizes)).repeat(self.sizes[0])
        return not 1 < start < MIN_SERIAL_NUMBER and np.array_equal(self.column - start, expected)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes >= 0], minlength=1)

    @property
    def has_repeats(self) -> bool:
        """Whether it has enough levels, and enough repeated rows, to be tested."""
        sizes = self.sizes
        return (
            np.count_nonzero(sizes > 1) >= MIN_LEVELS
            and sizes[sizes > 1].sum() >= MIN_REPEATED_FRACTION * len(self.codes)
            and sizes.max() <= MAX_LEVEL_FRACTION * len(self.codes)
        )

    @property
    def has_small_levels(self) -> bool:
        return len(self.sizes) >= MANY_LEVELS and self.sizes.mean() <= MAX_SMALL_LEVEL_ROWS

    @cached_property
    def is_regular(self) -> bool:
        """Whether each level is one run of rows, or all levels have the same size."""
        run_count = np.count_nonzero(np.diff(self.codes[self.codes >= 0])) + 1
        return bool(run_count == len(self.sizes) or not np.ptp(self.sizes))

    @cached_property
    def feature_icc(self) -> float:
        """The features' intraclass correlation, beyond what adjacent levels share.

        A measurement resembles its neighbouring values, and an id does not.
        """
        within, adjacent = self._compute_distances(self.features)
        is_informative = self.features.names != self.name
        if not self.has_small_levels:  # exclude features that are constant within each level
            is_informative &= within.any(axis=0)
        return _estimate_icc(within[:, is_informative], adjacent[:, is_informative])

    @cached_property
    def target_icc(self) -> float:
        within, adjacent = self._compute_distances(self.target)
        is_smooth = self.is_numeric and adjacent.mean() < 0.5
        # If the rows are sorted by class, the target is a step function of a counter id.
        if is_smooth and not (self.is_counter and not np.median(adjacent)):
            return 0.0
        return _estimate_icc(within, np.ones_like(within))

    @property
    def is_dependent(self) -> bool:
        return self.has_repeats and max(self.feature_icc, self.target_icc) >= WEAK_ICC

    @property
    def has_subject_structure(self) -> bool:
        if not self.has_repeats:
            return False
        is_label = self.target_icc >= MIN_TARGET_ICC
        if is_label and (self.has_small_levels or self.feature_icc >= WEAK_ICC):
            return True
        if self.has_small_levels and self.is_regular:
            return not self.is_numeric or self.feature_icc >= WEAK_ICC
        min_levels = MIN_REGULAR_LEVELS if self.is_regular else MANY_LEVELS
        min_icc = MIN_FEATURE_ICC if self.is_regular or not self.is_numeric else HIGH_ICC
        return len(self.sizes) >= min_levels and self.feature_icc >= min_icc

    @property
    def has_replicate_levels(self) -> bool:
        """Whether the rows of a level are alike, and adjacent levels are not: unlike a trend."""
        has_levels = self.has_repeats and len(self.sizes) >= MIN_REGULAR_LEVELS
        if not has_levels or self.feature_icc < HIGH_ICC:
            return False
        return bool(self._compute_distances(self.features)[1].mean() >= HIGH_ICC)

    def refines(self, other: Partition) -> bool:
        """Return whether each of these levels lies inside one level of `other`."""
        is_known = (self.codes >= 0) & (other.codes >= 0)
        codes, other_codes = self.codes[is_known], other.codes[is_known]
        parents = np.zeros(len(self.sizes), int)
        parents[codes] = other_codes
        return bool((parents[codes] == other_codes).all())

    @property
    def group_ids(self) -> np.ndarray:
        """`codes`, with a group of its own for each row that has no value."""
        return np.where(self.codes < 0, len(self.codes) + np.arange(len(self.codes)), self.codes)

    def _compute_distances(self, distances: RowDistances) -> tuple[np.ndarray, np.ndarray]:
        """For each level and column: the mean distance within it, and to an adjacent level."""
        rows, *others = self._sampled_rows
        within, adjacent = (distances.compute_distances(rows, other) for other in others)
        return within.mean(axis=0), adjacent.mean(axis=0)

    @cached_property
    def _sampled_rows(self) -> np.ndarray:
        """Two rows of a level and one of an adjacent level, with shape (3, draws, levels)."""
        rng, level_count = np.random.default_rng(0), len(self.sizes)
        levels = rng.permutation(np.flatnonzero(self.sizes > 1))[:MAX_PAIRS]
        neighbours = np.where(levels + 1 < level_count, levels + 1, levels - 1)
        is_sampled = np.zeros(level_count + 1, bool)
        is_sampled[levels] = is_sampled[neighbours] = True
        rows = np.flatnonzero(is_sampled[self.codes])
        sort_dtype = np.int16 if level_count < 2**15 else int  # NumPy has a radix sort for int16
        rows = rows[np.argsort(self.codes[rows].astype(sort_dtype), stable=True)]
        starts = np.cumsum(sizes := self.sizes * is_sampled[:-1]) - sizes
        shape = int(np.clip(MAX_PAIRS // len(levels), 1, 8)), len(levels)
        first = rng.integers(sizes[levels], size=shape)
        second = (first + rng.integers(1, sizes[levels], size=shape)) % sizes[levels]
        adjacent = rng.integers(sizes[neighbours], size=shape)
        level_starts = starts[np.array([levels, levels, neighbours])]
        return rows[level_starts[:, None] + [first, second, adjacent]]


def _estimate_icc(within: np.ndarray, between: np.ndarray) -> float:
    """1 − within / between from arrays of levels × columns, or 0 if it is not significant."""
    if not within.size or not between.any():
        return 0.0
    gains = (between - within).mean(axis=1)
    is_significant = gains.mean() > MIN_T_STATISTIC * gains.std(ddof=1) / np.sqrt(len(gains))
    return float(1 - within.mean() / between.mean()) if is_significant else 0.0


def _encode_column(column: pd.Series) -> np.ndarray:
    """Category codes, or numbers in -1..1 with their tails clipped and 0 for a missing value."""
    if column.dtype.kind not in "iuf":
        return encode_levels(column)
    values = column.to_numpy(dtype=float, na_value=np.nan)
    sample = values[:: 1 + len(values) // MIN_SAMPLE_ROWS]
    if not len(sample := sample[np.isfinite(sample)]):
        return np.zeros(len(values))
    low, median, high = np.quantile(sample, [0.02, 0.5, 0.98])
    return np.nan_to_num((values.clip(low, high) - median) / ((high - low) or 1))


def encode_levels(column: pd.Series) -> np.ndarray:
    """Return the rank of each value among the distinct values, or -1 if it is missing."""
    if column.dtype == object:
        column = column.map(str, na_action="ignore")  # lists and mixed types cannot be sorted
    return compute_ranks(column)
