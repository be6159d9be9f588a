"""Compare gafs with standard selectors at equal size, on multi-output and survival data."""

import time
import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import enet_path
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from benchmarks import common
from gafs import GeneticSelector
from gafs.data import Reading
from gafs.data.readers.formats import read_table

# name: (file, number of trailing target columns, number of features to select)
MULTIOUTPUT_DATASETS = {
    "emotions": ("emotions.arff", 6, 10),
    "yeast": ("yeast.arff", 14, 15),
    "medical": ("medical.arff", 45, 30),
    "wq": ("wq.arff", 14, 5),
    "atp1d": ("atp1d.arff", 6, 10),
    "meats": ("meats.csv", 3, 6),
}
SURVIVAL_SIZES = {
    "breast_cancer": 6,
    "gbsg2": 4,
    "whas500": 5,
    "aids": 4,
    "veterans_lung_cancer": 3,
}
SURVIVAL_SIZES |= {"flchain": 4}


def load_multioutput_data(args, name):
    if args.quick:
        X = np.random.default_rng(0).normal(size=(80, 5))
        return X, X[:, :2] + X[:, 2:3], 2
    file, target_count, size = MULTIOUTPUT_DATASETS[name]
    values = read_table(args.data / "targets" / file, Reading(), []).cells.astype(float).to_numpy()
    return values[:, :-target_count], values[:, -target_count:], size


def load_survival_data(args, name):
    from sksurv import datasets

    X, y = getattr(datasets, f"load_{'veterans_lung_cancer' if args.quick else name}")()
    X = X.drop(columns="chapter", errors="ignore")  # cause of death, which leaks the target
    X = pd.get_dummies(X, drop_first=True).astype(float)
    return X.fillna(0).to_numpy()[:3_000], y[:3_000], SURVIVAL_SIZES[name]


def select_with_gafs(args, X, y, size, seed):
    """Select `size` features with the default model."""
    is_regression = y.dtype.names is None and not np.isin(y, (0, 1)).all()
    settings = {"min_features": size, "max_features": size} | common.get_budget(args)
    selector = GeneticSelector(
        "mlp-regressor" if is_regression else "mlp", random_state=seed, **settings
    )
    return selector.fit(X, y).result_.indices


def select_for_one_target(args, X, y, size, seed):
    """Select for one target, as a timing baseline: the most variable, or the survival time."""
    if y.dtype.names:
        return select_with_gafs(args, X, y[y.dtype.names[1]].astype(float), size, seed)
    return select_with_gafs(args, X, y[:, y.var(axis=0).argmax()], size, seed)


def select_from_path(weights, size):
    """Return the top `size` features at the first penalty with that many non-zero weights.

    `weights` has shape (n_features, n_penalties).
    """
    valid_steps = np.flatnonzero((weights > 0).sum(axis=0) >= size)
    return np.argsort(-weights[:, valid_steps[0] if len(valid_steps) else -1], kind="stable")[:size]


def select_with_lasso(args, X, y, size, seed):
    X, y = (StandardScaler().fit_transform(values) for values in (X, y))
    max_penalty = np.linalg.norm(X.T @ y, axis=1).max() / len(X)
    weights = None
    for penalty in max_penalty * 0.9 ** np.arange(1, 90):
        weights = enet_path(X, y, l1_ratio=1, alphas=[penalty], coef_init=weights)[1][..., 0]
        if (np.abs(weights).sum(axis=0) > 0).sum() >= size:
            break
    return select_from_path(np.linalg.norm(weights, axis=0)[:, None], size)


def select_with_forest(args, X, y, size, seed):
    model = RandomForestRegressor(max_features=0.33, min_samples_leaf=2, random_state=seed)
    importances = model.fit(X, StandardScaler().fit_transform(y)).feature_importances_
    return np.argsort(-importances)[:size]


def select_with_coxnet(args, X, y, size, seed):
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    model = CoxnetSurvivalAnalysis(l1_ratio=0.9, alpha_min_ratio=0.01)
    return select_from_path(np.abs(model.fit(StandardScaler().fit_transform(X), y).coef_), size)


def compute_mean_r2(x_train, x_test, y_train, y_test):
    """Return 100 × the mean R² of one SVR per target, with labels coded as 0 and 1."""
    scaler, has_variance = (
        StandardScaler().fit(y_train),
        (y_train.std(axis=0) * y_test.std(axis=0)) > 0,
    )
    columns = scaler.transform(y_train).T[has_variance]
    predicted = np.column_stack([SVR(C=3).fit(x_train, y).predict(x_test) for y in columns])
    return 100 * r2_score(scaler.transform(y_test)[:, has_variance], predicted)


def compute_concordance(x_train, x_test, y_train, y_test):
    """Return 100 × the mean concordance index of a ridge Cox model and a survival forest."""
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.metrics import concordance_index_censored

    trees = RandomSurvivalForest(50, min_samples_leaf=15, low_memory=True, random_state=0)
    events, times = (y_test[name] for name in y_test.dtype.names)
    risks = [m.fit(x_train, y_train).predict(x_test) for m in (CoxPHSurvivalAnalysis(1), trees)]
    return 100 * np.mean([concordance_index_censored(events, times, risk)[0] for risk in risks])


def run_trial(args, load_data, methods, judge, name, seed):
    X, y, size = load_data(args, name)
    events = y[y.dtype.names[0]] if y.dtype.names else None
    x_train, x_test, y_train, y_test = train_test_split(
        X, y, test_size=0.3, stratify=events, random_state=seed
    )
    scaler, outcomes = StandardScaler().fit(x_train), {}
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # convergence warnings from regularisation paths
        for method, select in methods.items():
            start = time.process_time()
            indices = sorted(select(args, x_train, y_train, size, seed))
            outcomes[method] = {"seconds": time.process_time() - start}
            if select is not select_for_one_target:
                inputs = (scaler.transform(values)[:, indices] for values in (x_train, x_test))
                outcomes[method]["score"] = float(judge(*inputs, y_train, y_test))
    return outcomes


def run_benchmark(task_name, names, load_data, peers, judge, args, results):
    if task_name == "survival" and not common.is_peer_installed(
        "sksurv"
    ):  # the survival benchmark needs it
        return
    methods = {"gafs": select_with_gafs, "one target": select_for_one_target} | peers
    splits = list(product(list(names)[: 1 if args.quick else None], common.get_seeds(args, 5)))
    tasks = (delayed(run_trial)(args, load_data, methods, judge, *split) for split in splits)
    for (name, seed), outcomes in zip(
        splits, Parallel(1 if args.quick else -1)(tasks), strict=True
    ):
        for method, metrics in outcomes.items():
            results.add(
                {"kind": task_name, "data": name, "method": method, "seed": seed}, **metrics
            )


PARTS = {
    "several": partial(
        run_benchmark,
        "several",
        MULTIOUTPUT_DATASETS,
        load_multioutput_data,
        {"lasso": select_with_lasso, "forest": select_with_forest},
        compute_mean_r2,
    ),
    "survival": partial(
        run_benchmark,
        "survival",
        SURVIVAL_SIZES,
        load_survival_data,
        {"coxnet": select_with_coxnet},
        compute_concordance,
    ),
}


def main(argv=None):
    common.run_benchmarks("targets", __doc__, PARTS, argv)


if __name__ == "__main__":
    main()
