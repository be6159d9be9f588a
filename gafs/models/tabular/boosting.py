"""Gradient-boosted trees from LightGBM, for tabular data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from gafs.models.preprocessing.category_codes import CategoryCodeEncoder
from gafs.models.tabular.base import BaseTabularEstimator, TabularClassifier, TabularRegressor
from gafs.utils.checks import require_extra

require_extra("lightgbm", extra="boosting", purpose="the 'boosting' model")

import lightgbm  # noqa: E402


@dataclass(eq=False, repr=False)
class _Boosting(BaseTabularEstimator):
    library = "lightgbm"

    n_estimators: int = 150
    learning_rate: float = 0.07
    num_leaves: int = 24
    max_bin: int = 255
    reg_lambda: float = 5.0
    balanced: bool | str = False
    rates: bool = False
    categorical: Any = None
    random_state: Any = None

    def _fit_model(self, X: Any, y: np.ndarray, weights: np.ndarray | None, loss: str) -> None:
        self.code_encoder_ = CategoryCodeEncoder(self.categorical)
        X, n_classes = _to_float(self.code_encoder_.fit_transform(X)), int(y.max()) + 1
        objectives = {"numbers": "l2", "rates": "poisson"}
        self.objective_ = objectives.get(loss, "binary" if n_classes <= 2 else "multiclass")
        params = {
            "objective": self.objective_,
            "num_class": n_classes if self.objective_ == "multiclass" else 1,
            "learning_rate": self.learning_rate,
            "num_leaves": int(np.clip(len(y) // 200, min(4, self.num_leaves), self.num_leaves)),
            "min_data_in_leaf": int(np.clip(len(y) // 20, 1, 20)),
            "min_data_per_group": int(np.clip(len(y) // 200, 2, 50)),
            "max_bin": self.max_bin,
            "lambda_l2": self.reg_lambda,
            "seed": check_random_state(self.random_state).randint(2**31 - 1),
            "metric": "None",
            "force_col_wise": True,  # the default is timing-based and nondeterministic
            "num_threads": 1,
            "verbosity": -1,
        }
        categorical = self.code_encoder_.categorical_.tolist()
        dataset = lightgbm.Dataset(X, y.ravel(), weight=weights, categorical_feature=categorical)
        self.booster_ = lightgbm.train(params, dataset, self.n_estimators)

    def _compute_outputs(self, X: Any) -> np.ndarray:
        outputs = self.booster_.predict(_to_float(self.code_encoder_.transform(X)), num_threads=1)
        if self.objective_ == "binary":
            return np.column_stack([1 - outputs, outputs])
        return outputs.reshape(len(outputs), -1)


class BoostingClassifier(TabularClassifier, _Boosting):
    """A single-threaded LightGBM classifier with built-in preprocessing.

    Parameters
    ----------
    n_estimators, learning_rate, num_leaves, max_bin, reg_lambda
        As in LightGBM. `num_leaves` is reduced for small training sets.
    balanced, categorical, random_state
        As in `QuickMLPClassifier`.
    rates : bool, default=False
        For the regressor, as in `QuickMLPRegressor`.

    Examples
    --------
    >>> BoostingClassifier(n_estimators=2).fit([[0], [1]], ["a", "b"]).classes_.tolist()
    ['a', 'b']
    """


class BoostingRegressor(TabularRegressor, _Boosting):
    """A single-threaded LightGBM regressor with built-in preprocessing.

    Parameters
    ----------
    n_estimators, learning_rate, num_leaves, max_bin, reg_lambda, rates, categorical, random_state
        As in `BoostingClassifier`.

    Examples
    --------
    >>> BoostingRegressor(n_estimators=2).fit([[0], [1]], [0.5, 2.0]).predict([[1]]).shape
    (1,)
    """


def _to_float(X: Any) -> Any:
    return sparse.csr_matrix(X, dtype=float) if sparse.issparse(X) else np.asarray(X, dtype=float)
