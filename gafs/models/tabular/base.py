"""Base classes of the built-in estimators for tabular data."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from gafs.exceptions import InvalidInputError
from gafs.models.preprocessing.encoder import SparseNanEstimator
from gafs.parallel.thread_limits import limit_blas_threads
from gafs.utils.frames import align_columns, check_same_order, get_column_names

IMBALANCE_THRESHOLD = 0.8  # majority class fraction above which balanced error is the default


def build_target_matrix(y: np.ndarray, loss: str) -> np.ndarray:
    """Return `y` as a matrix with one column per class or target."""
    return np.eye(y.max() + 1)[y] if loss == "classes" else y.reshape(len(y), -1).astype(float)


class BaseTabularEstimator(SparseNanEstimator):
    """A subclass minimises a loss, and computes outputs in the shape of `build_target_matrix`.

    The losses are "classes" (y holds class indices), "labels" (binary indicator columns), "numbers"
    (standardised columns) and "rates" (Poisson).
    """

    def _fit_model(self, X: Any, y: np.ndarray, weights: np.ndarray | None, loss: str) -> None:
        raise NotImplementedError

    def _compute_outputs(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _fit(self, X: Any, y: np.ndarray, weights: Any, loss: str) -> None:
        self.n_features_in_ = np.shape(X)[1]
        if names := get_column_names(X):
            self.feature_names_in_ = np.array(names, dtype=object)
        if y.size > len(y) and not get_tags(self).target_tags.multi_output:
            name = type(self).__name__
            raise InvalidInputError(f"{name} takes one target; see gafs.models.EachTarget")
        if weights is not None:
            weights = np.asarray(weights, dtype=float) / np.mean(weights)
        with limit_blas_threads():
            self._fit_model(X, y, weights, loss)

    def _predict_outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        names = list(getattr(self, "feature_names_in_", ())) or None
        return self._compute_outputs(align_columns(X, names))


class TabularClassifier(ClassifierMixin, BaseTabularEstimator):
    balanced: bool | str

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the classifier. A 2-D `y` must be a binary indicator matrix.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self

        Examples
        --------
        >>> from gafs.models import LinearClassifier
        >>> LinearClassifier().fit([[0], [1]], [0, 1]).classes_
        array([0, 1])
        """
        check_same_order(X, y=y, sample_weight=sample_weight)
        y = np.asarray(y)
        if y.size > len(y):
            if not np.isin(y, (0, 1)).all():
                raise InvalidInputError("where y has several columns, they must hold only 0 and 1")
            self.classes_, y, loss = np.arange(y.shape[1]), y.astype(int), "labels"
        else:
            (self.classes_, y), loss = np.unique(y.ravel(), return_inverse=True), "classes"
        priors = np.average(build_target_matrix(y, loss), axis=0, weights=sample_weight)
        priors = priors.clip(1e-4, 1 - 1e-4)
        majority = np.maximum(priors, 1 - priors) if loss == "labels" else priors.max()
        balanced = majority > IMBALANCE_THRESHOLD if self.balanced == "auto" else self.balanced
        self.priors_, self.is_multilabel_ = np.where(balanced, priors, 0.5), loss == "labels"
        self._fit(X, y, sample_weight, loss)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the class probabilities of `X`, in the order of `classes_`.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)

        Examples
        --------
        >>> from gafs.models import LinearClassifier
        >>> LinearClassifier().fit([[0], [1]], [0, 1]).predict_proba([[1]]).shape
        (1, 2)
        """
        return self._predict_outputs(X)[:, : len(self.classes_)]

    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted labels of `X`.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)

        Examples
        --------
        >>> from gafs.models import LinearClassifier
        >>> LinearClassifier().fit([[0], [1]], [0, 1]).predict([[1]])
        array([1])
        """
        return self.predict_from_probabilities(self.predict_proba(X))

    def predict_from_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the labels that `predict` derives from `probabilities` and the class priors.

        Parameters
        ----------
        probabilities : ndarray of shape (n_samples, n_classes)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)

        Examples
        --------
        >>> from gafs.models import LinearClassifier
        >>> LinearClassifier().fit([[0], [1]], [0, 1]).predict_from_probabilities([[0.2, 0.8]])
        array([1])
        """
        ratios = probabilities / self.priors_
        return (ratios > 1).astype(int) if self.is_multilabel_ else self.classes_[ratios.argmax(1)]


class TabularRegressor(RegressorMixin, BaseTabularEstimator):
    rates: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the regressor on the rescaled targets.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self

        Examples
        --------
        >>> from gafs.models import LinearRegressor
        >>> LinearRegressor().fit([[0], [1]], [0.5, 2.0]).n_features_in_
        1
        """
        check_same_order(X, y=y, sample_weight=sample_weight)
        y = np.asarray(y, dtype=float)
        self.target_mean_ = np.average(y, axis=0, weights=sample_weight)
        scale = np.sqrt(np.average((y - self.target_mean_) ** 2, axis=0, weights=sample_weight))
        if self.rates:
            self.target_mean_, scale = 0 * self.target_mean_, self.target_mean_
        self.target_scale_ = np.where(scale > 0, scale, 1)
        scaled = ((y - self.target_mean_) / self.target_scale_).astype(np.float32)
        self._fit(X, scaled, sample_weight, "rates" if self.rates else "numbers")
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted targets of `X`, on the original scale.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)

        Examples
        --------
        >>> from gafs.models import LinearRegressor
        >>> LinearRegressor().fit([[0], [1]], [0.5, 2.0]).predict([[1]]).shape
        (1,)
        """
        outputs = self._predict_outputs(X).astype(float)
        outputs = outputs if np.ndim(self.target_scale_) else outputs[:, 0]
        return outputs * self.target_scale_ + self.target_mean_
