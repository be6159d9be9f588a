"""Benchmark datasets, their train/test splits, and the subset size for comparisons."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split

from gafs import GeneticSelector
from gafs.data import Reading, load

# name: (path in the data directory, target column of a table, number of features to select)
DATASETS = {
    "mnist-sample": ("mnist5k.npz", None, 50),
    "mnist": ("mnist", None, 50),
    "devanagari": ("devanagari.npz", None, 30),
    "gtsrb": ("gtsrb-grey.npz", None, 64),
    "isolet": ("tables/Isolet.mat", None, 40),
    "madelon": ("tables/madelon.mat", None, 8),
    "pcmac": ("tables/PCMAC.mat", None, 50),
    "warpar10p": ("tables/warpAR10P.mat", None, 30),
    "colon": ("tables/colon.mat", None, 10),
    "leukemia": ("tables/leukemia.mat", None, 10),
    "sonar": ("tables/sonar.csv", "60", 12),
    "ionosphere": ("tables/ionosphere.csv", "34", 6),
    "spambase": ("tables/spambase.data", "57", 15),
    "ames": ("tables/ames_housing.csv", "SalePrice", 8),
}
IMAGES = ("mnist-sample", "mnist", "devanagari", "gtsrb")


@dataclass
class Split:
    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    groups: np.ndarray | None = None
    is_image: bool = False
    regression: bool = False
    x_valid: np.ndarray | None = None
    y_valid: np.ndarray | None = None

    def select(self, size=None, estimator=None, **settings):
        """Return a GeneticSelector fitted on the training set, by default at pressure 0.3."""
        size_limits = {"min_features": size, "max_features": size} if size else {}
        estimator = "mlp-regressor" if self.regression else estimator
        selector = GeneticSelector(
            estimator, **{"n_jobs": -1, "pressure": 0.3} | size_limits | settings
        )
        return selector.fit(self.x_train, self.y_train, groups=self.groups)

    def save(self, path):
        names = ("x_train", "y_train", "x_test", "y_test")
        np.savez(path, **{name: getattr(self, name) for name in names})
        return path


def make_quick_split():
    """Return the split that --quick uses: two digit classes and 16 central pixels."""
    digits = load("digits")
    X, y = digits.X[digits.y < 2][:120, 24:40], digits.y[digits.y < 2][:120]
    return Split(X[:80], y[:80], X[80:], y[80:], None, True, False, X[80:], y[80:])


def load_split(args, name, seed=0):
    """Return an image set's predefined split, or a 70/30 split of a table's numeric columns."""
    if args.quick:
        return make_quick_split()
    file, target, _ = DATASETS[name]
    data = load(Path(args.data) / file, Reading(target=target))
    if data.test:
        train_count = len(data.y) - data.n_validation
        groups = None if data.groups is None else data.groups[:train_count]
        training = data.X[:train_count], data.y[:train_count]
        validation = data.X[train_count:], data.y[train_count:]
        return Split(*training, data.test.X, data.test.y, groups, True, False, *validation)
    X = np.asarray(data.X.select_dtypes("number") if target else data.X, dtype=float)
    regression = name == "ames"
    y = data.y.astype(float) if regression else np.unique(data.y, return_inverse=True)[1]
    x_train, x_test, y_train, y_test = train_test_split(
        X, y, test_size=0.3, stratify=None if regression else y, random_state=seed
    )
    imputer = SimpleImputer(strategy="median").fit(x_train)  # most peers reject NaN
    x_train, x_test = imputer.transform(x_train), imputer.transform(x_test)
    return Split(x_train, y_train, x_test, y_test, regression=regression)
