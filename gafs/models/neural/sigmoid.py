"""A three-layer network of logistic units, trained by online backpropagation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg.blas import sger
from scipy.special import expit, log_expit, softmax
from sklearn.utils import check_random_state

from gafs.models.neural.base import BaseNetworkClassifier

ROWS_PER_CURVE_POINT = 500  # samples per point of `loss_curve_`


@dataclass(eq=False, repr=False)
class SigmoidNetwork(BaseNetworkClassifier):
    """Logistic hidden and output layers with no biases, for inputs in 0.01..1.

    Parameters
    ----------
    hidden_units : int, default=300
    learning_rate : float, default=0.3
    epochs : int, default=1
        Passes over the rows, each in a new random order.
    random_state : int, optional
        Seeds the weights and the order.

    Attributes
    ----------
    loss_curve_ : list of float
        The mean squared training error of each 500 samples.

    Examples
    --------
    >>> SigmoidNetwork(hidden_units=4).fit([[0], [1]], [0, 1]).predict([[1]]).shape
    (1,)
    """

    hidden_units: int = 300
    learning_rate: float = 0.3
    epochs: int = 1
    random_state: Any = None

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the output activations for `X`, normalised to sum to 1.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)

        Examples
        --------
        >>> SigmoidNetwork(hidden_units=4).fit([[0], [1]], [0, 1]).predict_proba([[1]]).shape
        (1, 2)
        """
        return softmax(log_expit(self._predict_scores(X).astype(float)), axis=1)

    def _fit_model(self, X: np.ndarray, codes: np.ndarray) -> None:
        rng, rate = check_random_state(self.random_state), self.learning_rate
        n_classes = len(self.classes_)
        # Fortran order lets BLAS add each rank-one update in place.
        first, second = (
            np.asfortranarray(rng.uniform(-0.5, 0.5, shape), dtype=np.float32)
            for shape in [(self.hidden_units, X.shape[1]), (n_classes, self.hidden_units)]
        )
        targets = np.where(np.eye(n_classes), 0.99, 0.01).astype(np.float32)
        order = np.concatenate([rng.permutation(len(X)) for _ in range(self.epochs)])
        boundaries = range(ROWS_PER_CURVE_POINT, len(order), ROWS_PER_CURVE_POINT)
        for chunk in np.split(order, boundaries):
            squared_error = 0.0
            for row in chunk:
                hidden = expit(first @ X[row])
                output = expit(second @ hidden)
                error = targets[codes[row]] - output
                hidden_error = error @ second  # omits the factor output·(1 − output)
                sger(rate, error * output * (1 - output), hidden, a=second, overwrite_a=True)
                sger(rate, hidden_error * hidden * (1 - hidden), X[row], a=first, overwrite_a=True)
                squared_error += float(error @ error)
            self.loss_curve_.append(squared_error / len(chunk))
        self.weights_ = [first, second]

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        first, second = self.weights_
        return expit(X @ first.T) @ second.T
