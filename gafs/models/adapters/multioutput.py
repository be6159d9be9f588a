"""A multi-output wrapper for any single-output estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.metaestimators import available_if

from gafs.models.adapters import boosters
from gafs.utils.frames import take_submatrix


class EachTarget(MetaEstimatorMixin, BaseEstimator):
    """One clone of `estimator` per column of y, fitted on the rows where it is not missing.

    Parameters
    ----------
    estimator : estimator
        A single-output classifier or regressor.

    Examples
    --------
    >>> from gafs.models import LinearRegressor
    >>> model = EachTarget(LinearRegressor()).fit(np.eye(3), [[0, 1], [1, np.nan], [2, 3]])
    >>> len(model.estimators_)
    2
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit one clone of `estimator` per column of `y`.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
        y : array-like of shape (n_samples, n_targets)
            May contain missing values.
        sample_weight : array-like of shape (n_samples,), optional
        **fit_params
            Passed to the `fit` of each clone.

        Returns
        -------
        self

        Examples
        --------
        >>> from gafs.models import LinearClassifier
        >>> model = EachTarget(LinearClassifier()).fit(np.eye(2), [[0, 1], [1, 0]])
        """
        self.estimators_ = []
        for column in np.asarray(y).T:
            rows = np.flatnonzero(pd.notna(column))
            target = np.array(column[rows].tolist())
            weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
            if len(set(target)) > 1:
                params = fit_params | {
                    name: boosters.take_param_rows(value, rows)
                    for name, value in fit_params.items()
                    if boosters.is_per_sample_param(name, value, len(column))
                }
                model = boosters.clone_estimator(self.estimator)
                model = boosters.fit_model(model, take_submatrix(X, rows), target, weights, params)
            else:  # a rare label may be absent from a fold
                model = DummyRegressor() if is_regressor(self.estimator) else DummyClassifier()
                model.fit(np.zeros((1, 1)), target[:1] if len(target) else [0])
            self.estimators_.append(model)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the predictions for `X`, with one column per target.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_targets)

        Examples
        --------
        >>> from gafs.models import LinearClassifier
        >>> model = EachTarget(LinearClassifier()).fit(np.eye(2), [[0, 1], [1, 0]])
        >>> model.predict([[0, 1]])
        array([[1, 0]])
        """
        columns = [np.ravel(model.predict(X)) for model in self.estimators_]
        return pd.DataFrame(dict(enumerate(columns))).to_numpy()

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> list[np.ndarray]:
        """Return the class probabilities of `X` for each target.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        list of ndarray of shape (n_samples, n_classes)

        Examples
        --------
        >>> from gafs.models import LinearClassifier
        >>> model = EachTarget(LinearClassifier()).fit(np.eye(2), [[0, 1], [1, 0]])
        >>> len(model.predict_proba([[0, 1]]))
        2
        """
        return [model.predict_proba(X) for model in self.estimators_]

    @property
    def classes_(self) -> list[np.ndarray]:
        return [model.classes_ for model in self.estimators_]
