"""Compare run time and engine overhead with sklearn-genetic-opt."""

import sys
from itertools import product

import numpy as np
from sklearn.model_selection import KFold

from benchmarks import common, judge, peers
from benchmarks.datasets import load_split
from gafs import GeneticSelector
from gafs.data import load

QUICK_MODEL = ("--generations", 0, "--params", "thorough=False")
BUDGETS = {
    "gafs, the command": ("--generations", 0),
    "the same, with a quick final model": QUICK_MODEL,
    "and with a limit of 3 s": (*QUICK_MODEL, "--time-limit", 3),
}


def measure_peer(args, results):
    """Measure the peer's Fitness on the MNIST sample after 20 minutes."""
    if args.quick or not common.is_peer_installed("sklearn_genetic", args.peer_python):
        return
    split = load_split(args, "mnist-sample")
    settings = {"size": None, "regression": False, "seed": 0, "timeout": 1200, "pressure": 0.3}
    X = judge.scale_features(split)[0]
    outcome = peers.run_peer("genetic-opt", X, split.y_train, python=args.peer_python, **settings)
    judge.add_evaluated_runs(
        results,
        [({"race": "sklearn-genetic-opt", "seed": 0}, outcome, split, outcome.pop("indices"))],
    )


def measure_run_time(args, results):
    """Time gafs on one core, like the peer, stopping after the initial population.

    The peer's time covers `fit` only. The command's time also covers start-up, loading, testing and
    the report.
    """
    split, runs = load_split(args, "mnist-sample"), []
    settings = {"generations": 0, "n_jobs": 1} | common.get_budget(args)
    for seed in common.get_seeds(args, 3):
        for name, flags in BUDGETS.items():
            flags = ("--pressure", 0.3, "--jobs", 1, "--seed", seed, *flags)
            result, seconds, _ = common.run_command(args, *flags)
            key = {"race": name, "seed": seed}
            runs.append((key, {"seconds": seconds}, split, result["indices"]))
        selector, seconds = common.time_call(split.select, random_state=seed, **settings)
        key = {"race": "gafs, in Python", "seed": seed}
        runs.append((key, {"seconds": seconds}, split, selector.result_.indices))
    judge.add_evaluated_runs(results, runs)


def measure_overhead(args, results):
    """Measure evaluations per second with a cheap model, on identical folds and one core."""
    digits = load("digits")
    X, y = digits.X[:300] + np.random.default_rng(0).normal(0, 0.5, (300, 64)), digits.y[:300]
    budget = {"strategy": "classic", "cv": KFold(3), "generations": 0 if args.quick else 15}
    has_peer = not args.quick and common.is_peer_installed("sklearn_genetic", args.peer_python)
    for model, seed in product(peers.CHEAP_MODELS, common.get_seeds(args, 3)):
        selector = GeneticSelector(peers.CHEAP_MODELS[model](), random_state=seed, **budget)
        _, seconds = common.time_call(selector.fit, X, y)
        rates = {"gafs": selector.result_.evaluations / seconds}
        if has_peer:
            settings = {"model": model, "regression": False, "seed": seed, "timeout": None}
            outcome = peers.run_peer(
                "genetic-opt-engine", X, y, python=args.peer_python, **settings
            )
            rates["peer"] = outcome["masks"] / outcome["seconds"]
            rates["ratio"] = rates["gafs"] / rates["peer"]
        results.add({"model": model, "seed": seed}, **rates)


def main(argv=None):
    def add_arguments(parser):
        parser.add_argument("--peer-python", default=sys.executable, help="has sklearn-genetic-opt")

    common.run_benchmarks(
        "ga_peer",
        __doc__,
        {"peer": measure_peer, "race": measure_run_time, "overhead": measure_overhead},
        argv,
        add_arguments,
    )


if __name__ == "__main__":
    main()
