"""The scikit-learn classifier interface of the image networks."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


class BaseNetworkClassifier(ClassifierMixin, BaseEstimator):
    """A subclass fits float32 inputs and class indices, and computes a score per class."""

    def fit(self, X: Any, y: Any) -> Self:
        """Train the network on `X` and the class labels `y`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)

        Returns
        -------
        self

        Examples
        --------
        >>> from gafs.models import Perceptron
        >>> Perceptron().fit([[-1], [1]], [0, 1]).classes_
        array([0, 1])
        """
        X, y = validate_data(self, X, y, dtype=np.float32, order="C")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.loss_curve_: list[float] = []
        self._fit_model(X, codes)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the highest score for each row of `X`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)

        Examples
        --------
        >>> from gafs.models import Perceptron
        >>> Perceptron().fit([[-1], [1]], [0, 1]).predict([[2]])
        array([1])
        """
        indices = self._predict_scores(X).argmax(axis=1)
        return self.classes_[indices]

    def _predict_scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float32, order="C", reset=False)
        return self._compute_scores(X)

    def _fit_model(self, X: np.ndarray, codes: np.ndarray) -> None:
        raise NotImplementedError

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError
