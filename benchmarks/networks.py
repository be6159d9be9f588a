"""Compare the four reference networks with their originals, and use them as evaluators."""

import itertools

import numpy as np

from benchmarks import common, judge
from benchmarks.datasets import load_split
from gafs import GeneticSelector
from gafs.data import load
from gafs.models import Perceptron, make_model
from gafs.parallel.thread_limits import limit_blas_threads
from gafs.utils.frames import build_model_input

QUICK_PARAMS = {"sigmoid": {}, "deep": {"network__steps": 2}, "lenet": {"network__epochs": 1}}


def train_network(args, split, name, seed, indices=None, **settings):
    """Train network `name` on one thread. Return its accuracies, time and learning curve."""
    model = make_model(name).set_params(**settings | (QUICK_PARAMS[name] if args.quick else {}))
    support = np.isin(np.arange(split.x_train.shape[1]), indices or []) | (indices is None)

    def mask_input(X):
        return build_model_input(X, support, "zero" if name == "lenet" else "drop")

    with limit_blas_threads():
        model.set_params(network__random_state=seed)
        _, seconds = common.time_call(model.fit, mask_input(split.x_train), split.y_train)
    parts = {"test": (split.x_test, split.y_test), "validation": (split.x_valid, split.y_valid)}
    scores = {part: 100 * model.score(mask_input(X), y) for part, (X, y) in parts.items() if len(y)}
    return scores | {"seconds": seconds, "curve": np.round(model[-1].loss_curve_, 3).tolist()}


def measure_network_evaluator(args, results, split, name, size, seed, **settings):
    size = 3 if args.quick else size
    quick_settings = {"search_params": QUICK_PARAMS[name], "masking": "zero"} if args.quick else {}
    estimator = make_model(name).set_params(**QUICK_PARAMS[name]) if args.quick else name
    settings |= quick_settings | common.get_budget(args) | {"n_jobs": 1}
    selector = split.select(size, estimator, random_state=seed, **settings)
    key = {"model": name, "seed": seed}
    score = 100 * selector.score(split.x_test, split.y_test)
    results.add(key | {"features": f"{size} selected"}, test=score)
    random_indices = np.random.default_rng(seed).permutation(split.x_train.shape[1])[:size].tolist()
    results.add(
        key | {"features": f"{size} random"},
        **train_network(args, split, name, seed, random_indices),
    )


def add_class_histograms(results, name, split):
    parts = {"training": split.y_train, "validation": split.y_valid, "test": split.y_test}
    results.add(
        {"histograms": name}, **{p: np.bincount(y).tolist() for p, y in parts.items() if len(y)}
    )


def make_dense_network_benchmark(name, data, size):
    def run_benchmark(args, results):
        split = load_split(args, data)
        add_class_histograms(results, data, split)
        for seed in common.get_seeds(args, 3):
            results.add(
                {"model": name, "seed": seed, "features": "all"},
                **train_network(args, split, name, seed),
            )
        measure_network_evaluator(
            args, results, split, name, size, seed=0, generations=2, population_size=5
        )

    return run_benchmark


def measure_lenet(args, results):
    split = load_split(args, "gtsrb")
    add_class_histograms(results, "gtsrb", split)
    variants = {
        "lenet": {},
        "lenet, learning rate 0.001": {"network__learning_rate": 0.001},
        "lenet, and l2 0.001": {"network__learning_rate": 0.001, "network__l2": 0.001},
        "lenet, plain": {"network__multi_scale": False},
    }
    for variant, settings in variants.items():
        metrics = train_network(args, split, "lenet", 0, **settings)
        results.add({"model": variant, "seed": 0, "features": "all"}, **metrics)


def measure_lenet_evaluator(args, results):
    split = load_split(args, "gtsrb")
    measure_network_evaluator(
        args, results, split, "lenet", 256, seed=0, generations=1, population_size=4
    )


def measure_perceptron(args, results):
    for name in ("parity", "parity-segments"):
        glyphs = load(name)
        model = Perceptron(random_state=0).fit(glyphs.X, glyphs.y)
        score = 100 * model.score(glyphs.X, glyphs.y)
        results.add(
            {"model": f"perceptron, {name}", "features": "all"}, test=score, curve=model.loss_curve_
        )
    sums = Perceptron(max_passes=0).fit(glyphs.X, glyphs.y).decision_function(glyphs.X)
    results.add({"parity": "sums"}, sums=sums.tolist())

    glyphs, best = load("parity"), (np.inf, 0)
    for size in range(1, 2 if args.quick else 16):
        if (size_term := 0.3 * 100 * (size - 1) / 14) > best[0]:
            break  # the size term alone exceeds the best Fitness
        for indices in itertools.combinations(range(15), size):
            X = glyphs.X[:, indices]
            error = 100 * (1 - Perceptron(random_state=0).fit(X, glyphs.y).score(X, glyphs.y))
            best = min(best, (size_term + 0.7 * error, size))
    results.add({"parity": "enumeration"}, fitness=best[0], n_selected=best[1])
    for strategy, seed in itertools.product(("guided", "classic"), common.get_seeds(args, 20)):
        settings = common.get_budget(args) | {
            "pressure": 0.3,
            "cv": [(np.arange(10), np.arange(10))],
        }
        selector = GeneticSelector("perceptron", strategy=strategy, random_state=seed, **settings)
        result = selector.fit(glyphs.X, glyphs.y).result_
        results.add(
            {"parity": strategy, "seed": seed}, fitness=result.fitness, n_selected=result.n_selected
        )


def measure_original_system(args, results):
    """Compare the original system with `guided` and PCA on the MNIST sample (MLP judge)."""
    split = load_split(args, "mnist-sample")
    original = {"strategy": "classic", "masking": "zero", "binarize": True, "time_limit": 60}
    for name, settings in {"original": original, "guided": {}}.items():
        selector, seconds = common.time_call(
            split.select, random_state=0, **settings | common.get_budget(args)
        )
        indices = selector.result_.indices
        results.add({"system": name}, seconds=seconds, **judge.evaluate_subset(split, indices))
    score = judge.score_pca_with_mlp(split, len(indices))
    results.add({"system": "pca"}, n_selected=len(indices), score=score)


PARTS = {
    "sigmoid": make_dense_network_benchmark("sigmoid", "devanagari", 100),
    "deep": make_dense_network_benchmark("deep", "mnist", 75),
    "perceptron": measure_perceptron,
    "lenet": measure_lenet,
    "lenet-evaluator": measure_lenet_evaluator,
    "original": measure_original_system,
}


def main(argv=None):
    common.run_benchmarks("networks", __doc__, PARTS, argv)


if __name__ == "__main__":
    main()
