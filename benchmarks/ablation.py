"""Ablation study: what mutation, selection and crossover add to each stage, at equal time."""

import time
from dataclasses import replace
from itertools import product
from unittest import mock

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

from benchmarks import common, judge
from benchmarks.datasets import load_split
from benchmarks.suite import SIZES, load_table
from gafs import GeneticSelector
from gafs.search.stages.base import Stage
from gafs.utils.clock import Deadline

UNLIMITED = {"generations": 10**6, "patience": 10**6}
VARIANTS = {
    "initial population": {"generations": 0},
    "+ mutation": UNLIMITED
    | {"crossover_probability": 0, "mutation_probability": 1, "tournament_size": 1},
    "+ tournament selection": UNLIMITED | {"crossover_probability": 0, "mutation_probability": 1},
    "+ crossover": UNLIMITED,
}
# stage: (seconds, the size of an initial population that takes at least that long)
BUDGETS = {"least_squares": (0.5, 600), "surrogate": (5, 1_200), "model": (1.5, 200)}


def select_with_variant(args, stage_name, variant, selector, X, y):
    """Return the selected indices, with one stage changed to `variant` and no later evolution."""
    run, (seconds, population_size) = Stage.run, BUDGETS[stage_name]

    def run_stage(stage, masks, deadline):
        changes = {"generations": 0} if stage.name == "model" else {}
        if stage.name == stage_name:
            changes, deadline = (
                VARIANTS[variant],
                Deadline(time.time() + (0.1 if args.quick else seconds)),
            )
            if not changes["generations"]:
                changes = changes | {"population_size": population_size}
        stage.engine.config = replace(stage.engine.config, **changes)
        return run(stage, masks, deadline)

    with mock.patch.object(Stage, "run", run_stage):
        return selector.fit(X, y).result_.indices


def make_selector(model, size, seed):
    return GeneticSelector(model, min_features=size, max_features=size, random_state=seed)


def list_spectra(args):
    tables = {
        path.stem: pd.read_parquet(path) for path in sorted(args.data.glob("spectra/*.parquet"))
    }
    return [
        f"{name} {column}" for name, table in tables.items() for column in table.filter(regex="^y_")
    ]


def score_least_squares(args, name, variant, seed):
    """Return the negated log test RMSE of least squares on 8 wavelengths, times 100."""
    file, target = name.split()
    table = pd.read_parquet(args.data / f"spectra/{file}.parquet")
    X, y = table.filter(regex="^(?!y_)").to_numpy(float), table[target].to_numpy(float)
    x_train, x_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=seed)
    selector = make_selector(LinearRegression(), 8, seed)
    indices = select_with_variant(args, "least_squares", variant, selector, x_train, y_train)
    predicted = LinearRegression().fit(x_train[:, indices], y_train).predict(x_test[:, indices])
    return -50 * float(np.log(np.mean((predicted - y_test) ** 2)))


def score_surrogate(args, name, variant, seed):
    split, selector = load_split(args, name), make_selector("mlp", 50, seed)
    indices = select_with_variant(
        args, "surrogate", variant, selector, split.x_train, split.y_train
    )
    return judge.score_with_svc(split, indices)


def score_model(args, name, variant, seed):
    table = load_table(args, name, seed)
    selector = make_selector(
        "boosting" + "-regressor" * table.regression, 2 if args.quick else SIZES[name], seed
    )
    return -table.compute_reference_loss(
        select_with_variant(args, "model", variant, selector, table.x_train, table.y_train)
    )


def make_benchmark(stage_name, score, list_names, seed_count):
    def run_benchmark(args, results):
        if args.quick and stage_name != "model":  # the others need data files
            return
        names = list_names(args)[: 1 if args.quick else None]
        trials = list(product(names, VARIANTS, common.get_seeds(args, seed_count)))
        scores = Parallel(1 if args.quick else -1)(delayed(score)(args, *trial) for trial in trials)
        for (name, variant, seed), value in zip(trials, scores, strict=True):
            results.add(
                {"stage": stage_name, "data": name, "variant": variant, "seed": seed}, score=value
            )

    return run_benchmark


PARTS = {
    "least_squares": make_benchmark("least_squares", score_least_squares, list_spectra, 3),
    "surrogate": make_benchmark("surrogate", score_surrogate, lambda _: ["mnist-sample"], 6),
    "model": make_benchmark("model", score_model, lambda _: list(SIZES), 1),
}


def main(argv=None):
    common.run_benchmarks("ablation", __doc__, PARTS, argv)


if __name__ == "__main__":
    main()
