"""The options of the readers, and the Dataset that they return."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from gafs.exceptions import InvalidInputError, reject_invalid_input
from gafs.utils.frames import get_column_names
from gafs.utils.limits import check_shape


@dataclass(frozen=True)
class Reading:
    """Options for `load`. A column is a name, or a 0-based index as a string.

    Parameters
    ----------
    target : str or sequence of str, optional
        The columns to predict. "FIRST..LAST" is an inclusive range.
    groups : str, optional
        The column of group ids. No group is on both sides of a split.
    time : str, optional
        The column that orders the rows for time-series splits.
    weights : str, optional
        The column of sample weights.
    keep : sequence of str
        Features that every subset contains. They are never excluded as identifiers.
    drop : sequence of str
        Columns to exclude from the features.
    categorical : sequence of str
        Columns to read as categories, even if they are numeric.
    header : bool, optional
        Whether the first row holds column names. Detected by default.
    delimiter : str, optional
        The field delimiter of a text file. Detected by default.
    decimal : {".", ","}, optional
        The decimal separator. Detected by default.
    encoding : str, optional
        The text encoding. UTF-8 by default.
    sheet : str, optional
        The name or index of the worksheet.
    image_size : int, optional
        The side length in pixels to which a directory's images are resized.
    event : str, optional
        The event indicator column for survival analysis. `target` is then the duration.
    labels : path, optional
        A separate file of targets, joined by key or by row order.
    transpose : bool, default=False
        Whether the file has one row per feature and one column per sample.
    include : sequence of str
        Columns that remain candidate features even if they are detected as identifiers.
    no_groups : bool, default=False
        Whether to disable group detection.
    task : str, optional
        The task type. Any value disables the check for `time` used in place of `event`.

    Examples
    --------
    >>> from gafs.data import Reading
    >>> Reading(target="days", event="died", drop=["site"]).role_columns
    ['days', 'died']
    """

    target: str | Sequence[str] | None = None
    groups: str | None = None
    time: str | None = None
    weights: str | None = None
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    image_size: int | None = None
    event: str | None = None
    labels: str | PathLike[str] | None = None
    transpose: bool = False
    include: Sequence[str] = ()
    no_groups: bool = False
    task: str | None = None

    @property
    def targets(self) -> list[str]:
        """`target` as a list."""
        return [self.target] if isinstance(self.target, str) else list(self.target or ())

    @property
    def role_columns(self) -> list[str]:
        """The target, event, group, time and weight columns that are set."""
        return [*self.targets, *filter(None, (self.event, self.groups, self.time, self.weights))]


@dataclass(frozen=True)
class Identifiers:
    """The columns excluded from the features, and the detected groups."""

    excluded: dict[str, str]  # column name -> reason
    groups: np.ndarray | None = None
    grouped_by: str | None = None
    id_columns: list[str] = field(default_factory=list)


@dataclass
class Dataset:
    """Features and targets, with the metadata of their source.

    Parameters
    ----------
    X : DataFrame, array or sparse matrix
        The features. Colour images have the shape (rows, pixels, channels).
    y : array or DataFrame, optional
        One target, a DataFrame of several, or a structured array of (event, time).
    target : str, optional
        The name of the first target column.
    image_shape : tuple of int, optional
        (height, width) or (height, width, channels), if the rows are images.
    groups, times, weights : array, optional
        The group id, the timestamp and the sample weight of each row.
    test : Dataset, optional
        The held-out test set.
    n_validation : int, default=0
        The number of final rows that form a predefined validation set.
    whole_population : bool, default=False
        Whether the rows are the entire population, so that all are used to train and to score.
    columns : list of str, optional
        All column names of the source table, including the targets.
    roles : dict
        Maps "groups", "time" and "weights" to their column names.
    has_header : bool, default=True
        Whether the source has column names.
    decimal : str, optional
        The decimal separator of the source.
    zero_based : bool, optional
        Whether the column indices of an svmlight file start at 0.
    targets : list of str
        The names of all target columns.
    event : str, optional
        The name of the event indicator column.
    ids : list of str
        The columns excluded as identifiers.
    subjects : DataFrame, optional
        The identifiers or the file name of each row.
    grouped_by : str, optional
        A description of the source of `groups`, if they were detected.
    dates : list of str
        The features converted from dates to timestamps.
    is_high_bit_depth : bool, default=False
        Whether the images have more than 8 bits per channel.
    transposed : bool, default=False
        Whether the source has one row per feature.
    name : str, optional
        The name of the source file, directory or dataset.
    notes : list of str
        Messages about the rows and columns that were excluded or converted.
    identifiers : Identifiers
        The result of identifier and group detection.
    detect_groups : bool, default=True
        Whether group detection is enabled.
    feature_names : list of str, optional
        The original names of an array's features, if columns were excluded.
    column_labels : list, optional
        The column labels of a DataFrame, if they are numeric.
    units : dict
        Maps column names to units, such as "%".
    original_cells : DataFrame, optional
        The unparsed cells of the features that were converted from a date or a unit.

    Examples
    --------
    >>> from gafs.data import load
    >>> dataset = load("parity-segments")
    >>> dataset.X.shape, dataset.names[:2]
    ((10, 7), ['top', 'upper right'])
    """

    X: Any
    y: Any = None
    target: str | None = None
    image_shape: tuple[int, ...] | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    weights: np.ndarray | None = None
    test: Dataset | None = None
    n_validation: int = 0
    whole_population: bool = False
    columns: list[str] | None = None
    roles: dict[str, str] = field(default_factory=dict)
    has_header: bool = True
    decimal: str | None = None
    zero_based: bool | None = None
    targets: list[str] = field(default_factory=list)
    event: str | None = None
    ids: list[str] = field(default_factory=list)
    subjects: pd.DataFrame | None = None
    grouped_by: str | None = None
    dates: list[str] = field(default_factory=list)
    is_high_bit_depth: bool = False
    transposed: bool = False
    name: str | None = None
    notes: list[str] = field(default_factory=list)
    identifiers: Identifiers = field(default_factory=lambda: Identifiers({}))
    detect_groups: bool = True
    feature_names: list[str] | None = None
    column_labels: list[Any] | None = None
    units: dict[str, str] = field(default_factory=dict)
    original_cells: pd.DataFrame | None = None

    @classmethod
    def from_array(cls, X: Any, y: Any = None) -> Dataset:
        """Build a Dataset from a feature matrix or an array of images.

        Parameters
        ----------
        X : array or sparse matrix
            Of shape (rows, features), (rows, height, width) or (rows, height, width, channels).
            Channels-first images are transposed.
        y : array-like, optional
            The target of each row.

        Returns
        -------
        Dataset
            With one feature per pixel, if `X` holds images.

        Examples
        --------
        >>> import numpy as np
        >>> from gafs.data import Dataset
        >>> Dataset.from_array(np.zeros((3, 2, 2)), [0, 1, 0]).names
        ['r0c0', 'r0c1', 'r1c0', 'r1c1']
        """
        if not 2 <= X.ndim <= 4 or X.dtype.kind not in "biuf" or 0 in X.shape:
            actual = f"{X.dtype} of shape {X.shape}"
            raise InvalidInputError(f"X must hold rows of numbers or images, not {actual}")
        if X.ndim == 4 and X.shape[1] in (1, 3) and X.shape[3] > 4:  # move the channel axis last
            X = X.transpose(0, 2, 3, 1)
        if X.ndim == 4 and X.shape[3] == 1:
            X = X[..., 0]
        image_shape = X.shape[1:] if X.ndim > 2 else None
        if image_shape:
            X = X.reshape(len(X), -1, *X.shape[3:])
        check_shape(*X.shape[:2])
        y = None if y is None else _convert_labels(y, X.shape[0])
        is_high_bit_depth = bool(image_shape and X.max() > 255)
        return cls(X, y, image_shape=image_shape, is_high_bit_depth=is_high_bit_depth)

    @property
    def names(self) -> list[str]:
        """The feature names, generated from the indices if `X` has none."""
        if names := self.feature_names or get_column_names(self.X):
            return names
        if self.image_shape:
            return [f"r{row}c{column}" for row, column in np.ndindex(self.image_shape[:2])]
        return [f"x{index + (self.zero_based is False)}" for index in range(self.X.shape[1])]

    @property
    def categorical(self) -> list[str]:
        """The names of the categorical features."""
        dtypes = self.X.dtypes.items() if isinstance(self.X, pd.DataFrame) else ()
        return [name for name, dtype in dtypes if dtype.kind == "O"]

    @property
    def feature_indices(self) -> list[int] | None:
        """The index of each feature in `input_columns`, or None if no column was excluded."""
        if len(self.input_columns) <= self.X.shape[1]:
            return None
        return pd.Index(self.input_columns).get_indexer(self.names).tolist()

    @property
    def input_columns(self) -> list[str]:
        """The source columns without the targets. A result's indices refer to this list."""
        # An in-memory y is separate from X, so its name may equal that of a feature.
        outcomes = {*self.targets, self.event} if self.name else set()
        return [name for name in self.columns or () if name not in outcomes]


def _convert_labels(y: Any, row_count: int) -> np.ndarray:
    y = np.asarray(y)
    if y.shape in ((row_count, 1), (1, row_count)):
        y = y.ravel()
    if y.dtype == object:  # a MATLAB cell array, whose elements are arrays
        with reject_invalid_input("each element of y must be one label"):
            labels = [np.asarray(cell).item() if np.size(cell) else "" for cell in y.flat]
        y = np.reshape(labels, y.shape)
    if y.shape[:1] != (row_count,) or y.ndim > 2:
        raise InvalidInputError(f"X has {row_count:,} rows, but y has the shape {y.shape}")
    if y.dtype.kind in "SU":
        return np.char.strip(y.astype(str))  # MATLAB pads the rows of a character matrix
    is_integral = y.dtype.kind == "f" and np.isfinite(y).all() and not (y % 1).any()
    return y.astype(int) if is_integral else y
