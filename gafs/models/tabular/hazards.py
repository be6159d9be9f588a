"""The Cox proportional hazards model, fitted with any Poisson regressor."""

from typing import Any, Self

import numpy as np
from sklearn import clone
from sklearn.base import MetaEstimatorMixin

from gafs.exceptions import InvalidInputError
from gafs.models.preprocessing.encoder import SparseNanEstimator
from gafs.utils.frames import take_submatrix


def split_events_and_times(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the event indicators and times of a scikit-survival structured array `y`."""
    event, time = y.dtype.names
    return y[event].astype(float), y[time].astype(float)


def compute_cumulative_hazard(
    y: Any, hazards: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the Breslow estimate of the cumulative baseline hazard at each row's time."""
    events, times = split_events_and_times(y)
    weights = np.ones(len(y)) if weights is None else weights
    time_ranks = np.unique(times, return_inverse=True)[1]
    at_risk = np.cumsum(np.bincount(time_ranks, weights * hazards)[::-1])[::-1]
    return np.cumsum(np.bincount(time_ranks, weights * events) / at_risk)[time_ranks]


class ProportionalHazards(MetaEstimatorMixin, SparseNanEstimator):
    """A survival model that predicts a risk score: the log relative hazard.

    Given the baseline hazard, the Cox likelihood is a Poisson likelihood whose exposure is the
    cumulative hazard. So the baseline and the regressor are fitted alternately.

    Parameters
    ----------
    estimator : estimator
        A regressor with the Poisson loss that accepts sample weights.
    turns : int, default=3
        The number of alternating iterations.

    Examples
    --------
    >>> from gafs.models import LinearRegressor
    >>> y = np.rec.fromarrays([[True, True, False], [1.0, 2.0, 3.0]])
    >>> model = ProportionalHazards(LinearRegressor(rates=True)).fit(np.eye(3), y)
    >>> int(model.predict(np.eye(3)).argmax())
    0
    """

    def __init__(self, estimator: Any, turns: int = 3) -> None:
        self.estimator = estimator
        self.turns = turns

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the baseline hazard and the regressor alternately.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
        y : structured array of shape (n_samples,)
            The first field is the event indicator, and the second the time.
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self

        Examples
        --------
        >>> from gafs.models import LinearRegressor
        >>> y = np.rec.fromarrays([[True, False], [1.0, 2.0]])
        >>> model = ProportionalHazards(LinearRegressor(rates=True)).fit(np.eye(2), y)
        """
        events, hazards = split_events_and_times(y)[0], np.ones(len(y))
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        if not events.any():
            raise InvalidInputError("y has no events: every row is censored")
        for iteration in range(self.turns):
            if iteration:
                hazards = np.exp(self.predict(X))
            exposure = compute_cumulative_hazard(y, hazards, weights)
            rows = np.flatnonzero(exposure > 0)  # drops rows censored before the first event
            rates, row_weights = events[rows] / exposure[rows], (weights * exposure)[rows]
            model = clone(self.estimator)
            self.estimator_ = model.fit(take_submatrix(X, rows), rates, sample_weight=row_weights)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the log relative hazard of each row of `X`.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)

        Examples
        --------
        >>> from gafs.models import LinearRegressor
        >>> y = np.rec.fromarrays([[True, False], [1.0, 2.0]])
        >>> model = ProportionalHazards(LinearRegressor(rates=True)).fit(np.eye(2), y)
        >>> model.predict([[0, 1]]).shape
        (1,)
        """
        return np.log(self.estimator_.predict(X).clip(1e-12, 1e12))
