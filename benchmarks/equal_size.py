"""Compare gafs with peer libraries and baselines at an equal number of features."""

import sys

import numpy as np

from benchmarks import common, judge, peers
from benchmarks.datasets import DATASETS, IMAGES, load_split
from gafs.constraints import Constraints
from gafs.evaluation.samples.validation import check_rows
from gafs.evaluation.tasks import TASKS
from gafs.validation.baselines import BASELINES, select_by_baseline

METHODS = ("gafs", *peers.PACKAGES, "random", *BASELINES, "pca", "all features")
SMALL_SAMPLE_THRESHOLD = 500  # smaller training sets get more splits to reduce the variance
MAX_PEER_IMAGE_ROWS = {"genetic-opt": 5_000, "lassonet": 5_000, "rfe": 10_000, "sfs": 10_000}
# method: (timeout on tables, timeout on images), in seconds
TIMEOUTS = {"genetic-opt": (15, 120), "lassonet": (90, 240), "rfe": (90, 240), "sfs": (90, 90)}


def get_peer_python(name, args):
    return args.peer_python if name == "genetic-opt" else sys.executable


def select_with_peer(name, split, size, seed, args):
    X, _ = judge.scale_features(split)
    rows = np.random.default_rng(seed).permutation(len(X))[
        : MAX_PEER_IMAGE_ROWS[name] if split.is_image else None
    ]
    return peers.run_peer(
        name,
        X[rows],
        split.y_train[rows],
        python=get_peer_python(name, args),
        size=size,
        regression=split.regression,
        seed=seed,
        timeout=TIMEOUTS[name][split.is_image],
    )


def measure_method(method, split, size, seed, args):
    if method == "pca":  # PCA uses every input feature
        return {"score": judge.score_pca_with_mlp(split, size)}
    if method == "all features":
        return {"score": judge.score_with_mlp(split, slice(None))}
    if method in peers.PACKAGES:
        outcome = select_with_peer(method, split, size, seed, args)
    elif method == "gafs":
        selector, seconds = common.time_call(
            split.select, size, random_state=seed, **common.get_budget(args)
        )
        outcome = {"indices": selector.result_.indices, "seconds": seconds}
    else:
        task_type = TASKS["regression" if split.regression else "classification"]
        rows = check_rows(split.x_train, split.y_train, task_type)
        constraints = Constraints([f"x{index}" for index in range(rows.n_features)])
        mask, seconds = common.time_call(select_by_baseline, method, rows, constraints, size, seed)
        outcome = {"indices": np.flatnonzero(mask).tolist(), "seconds": seconds}
    return outcome


def get_repeat_count(args, name, method):
    """Return the number of seeds. A seed also sets the split, except for image sets."""
    if name in IMAGES:
        return 1 if method in BASELINES else 3
    is_small = len(load_split(args, name).y_train) < SMALL_SAMPLE_THRESHOLD
    return 5 if not is_small else 60 if method in ("gafs", "rfe") else 10


def run_method(method, name, args, results):
    module = peers.MODULES.get(method)
    if module and not common.is_peer_installed(module, get_peer_python(method, args)):
        return
    runs = []
    for seed in common.get_seeds(args, get_repeat_count(args, name, method) - args.first_seed):
        split, key = load_split(args, name, seed), {"data": name, "method": method, "seed": seed}
        outcome = measure_method(method, split, 3 if args.quick else DATASETS[name][2], seed, args)
        if indices := outcome.pop("indices", None):
            runs.append((key, outcome, split, indices))
            continue
        results.add(key, **outcome)
        if outcome.get("capped") or name in IMAGES:  # the result is independent of the seed
            break
    judge.add_evaluated_runs(results, runs)


def main(argv=None):
    def add_arguments(parser):
        parser.add_argument("--sets", nargs="+", choices=DATASETS, default=list(DATASETS))
        parser.add_argument("--methods", nargs="+", choices=METHODS)
        parser.add_argument("--peer-python", default=sys.executable, help="has sklearn-genetic-opt")

    args = common.parse_arguments(__doc__, argv, add_arguments=add_arguments)
    results = common.ResultWriter("equal_size", args)
    for name in args.sets[:1] if args.quick else args.sets:
        for method in args.methods or (("gafs", "rfe", "l1", "pca") if args.quick else METHODS):
            run_method(method, name, args, results)


if __name__ == "__main__":
    main()
