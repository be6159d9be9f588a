"""The tabular suite: datasets, splits, and the boosting judge that scores a subset."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

# dataset: number of features in the equal-size comparison
SIZES = {
    **{"adult": 5, "bank": 5, "krkp": 8, "satellite": 8, "spambase": 12, "splice": 8},
    **{"ailerons": 5, "bank32nh": 5, "cpu": 5, "elevators": 4},
    **{"ames": 10, "cells": 6, "deliveries": 6, "loans": 8},
}
MAX_TRAIN_ROWS = 12_000


@dataclass
class Table:
    x_train: pd.DataFrame
    x_test: pd.DataFrame
    y_train: np.ndarray
    y_test: np.ndarray
    regression: bool

    def compute_loss(self, model, columns=slice(None)):
        """Return `model`'s squared test error, as a percentage of the dummy baseline's."""
        model.fit(self.x_train.iloc[:, columns], self.y_train)
        rows = self.x_test.iloc[:, columns]
        predicted = model.predict(rows) if self.regression else model.predict_proba(rows)
        train, test = (
            y if self.regression else np.eye(self.y_train.max() + 1)[y]
            for y in (self.y_train, self.y_test)
        )
        return 100 * ((predicted - test) ** 2).sum() / ((train.mean(axis=0) - test) ** 2).sum()

    def compute_reference_loss(self, columns=slice(None)):
        n_rows = len(self.y_train)
        judge = (LGBMRegressor if self.regression else LGBMClassifier)(
            n_estimators=200 if n_rows > 3_000 else 120, learning_rate=0.05, subsample=0.8,
            subsample_freq=1, reg_lambda=5, num_leaves=int(np.clip(n_rows // 250, 6, 31)),
            n_jobs=1, verbose=-1, random_state=0,
        )  # fmt: skip
        return float(self.compute_loss(judge, columns))


def load_table(args, name, seed):
    """Return table `name`, split 60/40 with `seed`."""
    if args.quick:
        X, y = load_wine(return_X_y=True, as_frame=True)
        X, y = X.iloc[:, :5], y.astype(str)
    else:
        X = pd.read_parquet(args.data / f"suite/{name}.parquet")
        y = X.pop("target")
    regression = y.dtype.kind == "f"
    y = y.to_numpy() if regression else np.unique(y, return_inverse=True)[1]
    x_train, x_test, y_train, y_test = train_test_split(
        X.set_axis([f"c{index}" for index in range(X.shape[1])], axis=1), y,
        test_size=0.4, stratify=None if regression else y, random_state=seed,
    )  # fmt: skip
    return Table(x_train[:MAX_TRAIN_ROWS], x_test, y_train[:MAX_TRAIN_ROWS], y_test, regression)
