"""Measure the recovery of known informative columns, and the stability of the selection."""

import runpy
import time
from itertools import combinations, product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks import common, synthetic
from gafs import GeneticSelector
from gafs.data import Reading, load

METHODS = ("gafs", "abess")
# name: (path in the data directory, target column)
STABILITY_TABLES = {
    **{name: (f"suite/{name}.parquet", "target") for name in ("ames", "bank", "cells", "spambase")},
    "colon": ("tables/colon.mat", None),
    "ad_data": ("tables/ad_data.csv", "Class"),
    "sonar": ("tables/sonar.csv", "60"),
}


def select_with_gafs(args, X, y, seed):
    model = "mlp-regressor" if y.dtype.kind == "f" else "mlp"
    return GeneticSelector(model, random_state=seed, **common.get_budget(args)).fit(X, y).result_


def select_with_abess(X, y):
    """Run best-subset regression with its defaults, which choose the size by an extended BIC."""
    from abess import LinearRegression, LogisticRegression

    model = LinearRegression() if y.dtype.kind == "f" else LogisticRegression()
    return np.flatnonzero(model.fit(X, y).coef_)


def run_recovery_trial(args, name, method, seed):
    make = synthetic.make if args.quick else runpy.run_path(args.data / "truth.py")["make"]
    (X, y, expected), start = make(name, seed), time.process_time()
    with threadpool_limits(1):
        is_gafs = method == "gafs"
        selected = set(
            select_with_gafs(args, X, y, seed).indices if is_gafs else select_with_abess(X, y)
        )
    return {
        "f1": 2 * len(selected & expected) / (len(selected) + len(expected)),
        "exact": selected == expected,
        "false_count": len(selected - expected),
        "seconds": time.process_time() - start,
    }


def measure_recovery(args, results):
    """DATA/truth.py has `PROBLEMS` and `make(name, seed)`, as benchmarks/synthetic.py has."""
    names = (
        ["linear, 400 × 60"] if args.quick else runpy.run_path(args.data / "truth.py")["PROBLEMS"]
    )
    methods = [m for m in args.methods if m == "gafs" or common.is_peer_installed(m)]
    trials = list(product(names, methods, common.get_seeds(args, 4)))
    outcomes = Parallel(1 if args.quick else -1)(
        delayed(run_recovery_trial)(args, *t) for t in trials
    )
    for (name, method, seed), metrics in zip(trials, outcomes, strict=True):
        results.add({"problem": name, "method": method, "seed": seed}, **metrics)


def run_stability_trial(args, name, seed):
    """Return the selected columns, and the offspring count, with the columns in a random order."""
    if args.quick:
        X, y, _ = synthetic.make("linear, 400 × 60", 0)
    else:
        path, target = STABILITY_TABLES[name]
        data = load(args.data / path, Reading(target=target))
        X, y = data.X, data.y if name == "ames" else data.y.astype(str)
    X = pd.DataFrame(X).rename(columns=str).sample(frac=1, axis=1, random_state=seed)
    result = select_with_gafs(args, X, y, seed)
    return set(result.names), sum(stage["offspring_count"] for stage in result.stages)


def measure_stability(args, results):
    for name in ["synthetic"] if args.quick else STABILITY_TABLES:
        seeds = range(args.first_seed, args.first_seed + (2 if args.quick else 4))
        trials = Parallel(1 if args.quick else -1)(
            delayed(run_stability_trial)(args, name, s) for s in seeds
        )
        subsets, offspring_counts = zip(*trials, strict=True)
        results.add(
            {"table": name},
            jaccard=float(np.mean([len(a & b) / len(a | b) for a, b in combinations(subsets, 2)])),
            sizes=", ".join(str(len(subset)) for subset in subsets),
            min_offspring=min(offspring_counts),
        )


PARTS = {"recovery": measure_recovery, "stability": measure_stability}


def main(argv=None):
    def add_arguments(parser):
        parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)

    common.run_benchmarks("known_truth", __doc__, PARTS, argv, add_arguments)


if __name__ == "__main__":
    main()
