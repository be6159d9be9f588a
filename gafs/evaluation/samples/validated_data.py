"""Validated training data, and its row and column subsets."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from gafs.constraints import Indices, Mask
from gafs.evaluation.predictions import Predictions
from gafs.utils.frames import build_model_input, is_frame

if TYPE_CHECKING:  # importing it at run time would create an import cycle
    from gafs.evaluation.tasks.base import Task


class _Axes(NamedTuple):
    rows: pd.Index
    columns: pd.Index


@dataclass(frozen=True)
class ValidatedData:
    """A view of the rows `row_indices` of X, which is never copied.

    X is an array, a sparse matrix, a data frame, or an array of rows × features × channels.
    """

    X: Any
    matrix: Any  # X, with a data frame converted to a matrix of numbers and category codes
    categorical: Indices
    row_indices: Indices
    y: np.ndarray
    task: Task
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    duplicate_ids: np.ndarray | None = None  # equal for duplicate rows
    linked_ids: np.ndarray | None = None  # connected components of groups and duplicate rows
    fit_params: dict[str, Any] = field(default_factory=dict)
    has_detected_groups: bool = False  # detected groups are not enforced on a user's splitter
    input_row_count: int = 0  # excludes appended test rows; the length of per-sample fit_params

    def __getstate__(self) -> dict[str, Any]:
        """Return the state, with an all-float frame reduced to its axes: `matrix` has the data."""
        if isinstance(self.X, pd.DataFrame) and set(self.X.dtypes) == {np.dtype(float)}:
            return vars(self) | {"X": _Axes(self.X.index, self.X.columns)}
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(self.X, _Axes):
            vars(self)["X"] = pd.DataFrame(self.matrix, *self.X, copy=False)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_features(self) -> int:
        return self.matrix.shape[1]

    @property
    def is_table(self) -> bool:
        return is_frame(self.X)

    @property
    def cluster_ids(self) -> np.ndarray:
        """The independent sampling unit of each row. No split divides a cluster."""
        return self.row_indices if self.linked_ids is None else self.linked_ids

    @property
    def is_input_row(self) -> np.ndarray:
        """False for each row that a separate test set appended."""
        return self.row_indices < self.input_row_count

    def take_rows(self, indices: Indices) -> ValidatedData:
        names = ("row_indices", "y", "weights", "groups", "times", "duplicate_ids", "linked_ids")
        arrays = {name: array for name in names if (array := getattr(self, name)) is not None}
        return replace(self, **{name: array[indices] for name, array in arrays.items()})

    def sample_strata(self, count: int) -> Indices:
        """Return about `count` evenly spaced indices, with at least one from each stratum."""
        first_rows = np.unique(self.task.get_strata(self.y), return_index=True)[1]
        return np.union1d(first_rows, np.arange(0, len(self), 1 + len(self) // count))

    def build_input(
        self,
        support: Mask | None,
        masking: str = "drop",
        indices: Any = slice(None),
        flatten: bool = True,
    ) -> Any:
        """Return the estimator input for the rows `indices` and mask `support` (None for all)."""
        support = np.ones(self.n_features, dtype=bool) if support is None else support
        return build_model_input(self.X, support, masking, self.row_indices[indices], flatten)

    def get_weights(self, rows: Any) -> np.ndarray:
        return np.ones(len(self.row_indices[rows])) if self.weights is None else self.weights[rows]

    def predict_constant(self, train: Indices, count: int = 1) -> Predictions:
        """Return `count` rows of predictions of the dummy baseline fitted on `train`."""
        predictions = self.task.predict_constant(self.y[train], self.get_weights(train))
        return {method: row.repeat(count, axis=0) for method, row in predictions.items()}
