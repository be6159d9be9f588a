"""Measure the error estimate's false positive rate and confidence interval coverage."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from benchmarks import common
from gafs import GeneticSelector, study

N_FRESH_ROWS = 20_000  # sample size for the final model's true error


@dataclass(frozen=True)
class Case:
    model: str = "linear"
    scoring: str | None = None
    target: str = "classes"
    repeats: str | None = None  # "copies" (duplicate rows) or "visits" (repeated measures)


CASES = {
    "error": Case("mlp"),
    "R²": Case("mlp", target="number"),
    "copies": Case(repeats="copies"),
    "subjects": Case(repeats="visits"),
    "AUC": Case(scoring="roc_auc"),
    "AUC, subjects": Case(scoring="roc_auc", repeats="visits"),
    "macro F1": Case(scoring="f1_macro", target="three classes"),
    "macro F1, subjects": Case(scoring="f1_macro", target="three classes", repeats="visits"),
}
DEPENDENCE_TYPES = ("near-duplicates", "unnamed subject ids", "random walks")
NOISE_ONLY_CASES = {
    "several numbers": Case("mlp", target="numbers"),
    "several labels": Case("mlp", target="labels"),
    "survival": Case("mlp", target="survival"),
}


def make_target(target_type, signal, rng):
    n_rows = len(signal)
    if target_type == "survival":
        event_times, censoring_times = rng.exponential(np.exp(-signal)), rng.exponential(2, n_rows)
        return np.rec.fromarrays(
            [event_times < censoring_times, np.minimum(event_times, censoring_times)],
            names="died,days",
        )
    noisy = signal[:, None] + rng.normal(size=(n_rows, 3))
    return {
        "classes": (rng.logistic(size=n_rows) < 2 * signal).astype(int),
        "three classes": np.digitize(noisy[:, 0], [-0.5, 1]),
        "number": noisy[:, 0],
        "numbers": noisy,
        "labels": (noisy > 0.5).astype(int),
    }[target_type]


def make_table(case, X, y, rng):
    """Return a frame and its target, with each row of `X` repeated as `case.repeats` sets."""
    rows = np.repeat(np.arange(len(X)), {None: 1, "copies": 3, "visits": 4}[case.repeats])
    frame = pd.DataFrame(X[rows]).add_prefix("x")
    if case.repeats == "visits":
        frame = (frame + rng.normal(0, 0.05, frame.shape)).assign(patient_id=rows)
    return frame, y[rows]


def run_study(args, case, X, y, seed):
    """Run `study` without `groups`, so that gafs must detect them."""
    # The MLP can memorise repeated rows, which exposes leakage.
    model = "mlp" if case.repeats and not case.scoring else case.model
    selector = GeneticSelector(
        model,
        scoring=case.scoring,
        random_state=seed,
        **{"generations": 0} | common.get_budget(args),
    )
    return study(selector, X, y)


def run_noise_trial(args, case, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.integers(80, 201), 4 if args.quick else 40))
    y = make_target(case.target, np.zeros(len(X)), rng)
    result = run_study(args, case, *make_table(case, X, y, rng), seed)
    return {"found": result.test["found"], "method": result.test["method"]}


def run_coverage_trial(args, case, seed, row_counts=(100, 701)):
    """Check the interval against the true error. `row_counts` spans hold-out and nested CV."""
    rng = np.random.default_rng(seed)
    n_rows, n_features = (
        rng.integers(*(60, 241) if case.repeats else row_counts),
        rng.integers(5, 9),
    )
    X = rng.normal(size=(n_rows + N_FRESH_ROWS, n_features))
    signal = X[:, :3] @ rng.normal(size=3) + rng.normal() * X[:, 0] * X[:, 3]
    y = make_target(case.target, signal, rng)
    result = run_study(args, case, *make_table(case, X[:n_rows], y[:n_rows], rng), seed)
    x_new = pd.DataFrame(X[n_rows:]).add_prefix("x")[result.names]
    scorer_names = {"error": "accuracy", "balanced_error": "balanced_accuracy"}
    scorer = get_scorer(scorer_names.get(result.metric, result.metric))
    true_error = 100 * (1 - scorer(result.model.estimator, x_new, y[n_rows:]))
    low, high = result.test["interval"]
    metrics = {"method": result.test["method"], "truth": true_error, "low": low, "high": high}
    return metrics | {"covered": bool(low <= true_error <= high)}


def make_dependent_rows(dependence_type, signal_scale, rng):
    """Return X, y and the times. Only `signal_scale` times x0 relates the features to y."""
    if dependence_type == "random walks":
        X = rng.normal(size=(600, 8)).cumsum(axis=0)
        y = rng.normal(size=600).cumsum() + 2 * signal_scale * X[:, 0]
        return pd.DataFrame(X).add_prefix("x"), y, np.arange(600)
    subject_count, n_features = rng.integers(80, 161), rng.integers(6, 41)
    subjects = rng.permutation(
        np.repeat(np.arange(subject_count), rng.integers(2, 7, subject_count))
    )
    centres = rng.normal(size=(subject_count, n_features))
    y = make_target(rng.choice(["classes", "number"]), signal_scale * centres[:, 0], rng)[subjects]
    scale = (
        rng.uniform(0.01, 0.1) if dependence_type == "near-duplicates" else rng.uniform(0.1, 0.7)
    )
    X = pd.DataFrame(
        centres[subjects] + rng.normal(0, scale, (len(subjects), n_features))
    ).add_prefix("x")
    if dependence_type == "unnamed subject ids":
        codes = rng.choice(90_000, subject_count, replace=False)[subjects] + 10_000
        X["code"] = codes if rng.random() < 0.5 else [f"K{code:x}" for code in codes]
    return X, y, None


def run_dependence_trial(args, dependence_type, seed):
    """Test significance with and without signal. k-NN exposes leakage; time series use ridge."""
    outcomes = {}
    for name, signal_scale in {"false_positive": 0, "detected": 1.5}.items():
        X, y, times = make_dependent_rows(
            dependence_type, signal_scale, np.random.default_rng(seed)
        )
        neighbours = KNeighborsRegressor(3) if y.dtype.kind == "f" else KNeighborsClassifier(3)
        model = neighbours if times is None else "linear"
        selector = GeneticSelector(
            model, random_state=seed, **{"generations": 0} | common.get_budget(args)
        )
        outcomes[name] = study(selector, X, y, times=times).test["found"]
    return outcomes


def run_holdout_trial(args, case, seed):
    return run_coverage_trial(args, case, seed, row_counts=(400, 1_001))


def make_benchmark(trial_name, trial, cases, count):
    def run_benchmark(args, results):
        for name, case in list(cases.items())[:: 5 if args.quick else 1]:
            if name not in (args.cases or [name]):
                continue
            seeds = common.get_seeds(args, count)
            outcomes = Parallel(1 if args.quick else -1)(
                delayed(trial)(args, case, s) for s in seeds
            )
            for seed, metrics in zip(seeds, outcomes, strict=True):
                results.add({"trial": trial_name, "case": name, "seed": seed}, **metrics)

    return run_benchmark


PARTS = {
    "noise": make_benchmark("noise", run_noise_trial, CASES | NOISE_ONLY_CASES, 20),
    "coverage": make_benchmark("coverage", run_coverage_trial, CASES, 100),
    "holdout": make_benchmark(
        "holdout_coverage", run_holdout_trial, {name: CASES[name] for name in ("error", "R²")}, 300
    ),
    "dependence": make_benchmark(
        "dependence", run_dependence_trial, {name: name for name in DEPENDENCE_TYPES}, 100
    ),
}


def main(argv=None):
    def add_arguments(parser):
        parser.add_argument(
            "--cases", nargs="+", choices=[*CASES, *NOISE_ONLY_CASES, *DEPENDENCE_TYPES]
        )

    common.run_benchmarks("honesty", __doc__, PARTS, argv, add_arguments)


if __name__ == "__main__":
    main()
