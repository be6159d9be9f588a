"""Compare gafs with peers on tabular datasets, at a fixed and at an automatic subset size."""

import time
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks import common, table_peers
from benchmarks.suite import SIZES, load_table
from gafs import GeneticSelector
from gafs.models import make_model

EQUAL_SIZE_METHODS = (
    "catboost",
    "lightgbm gain",
    "lightgbm elimination",
    "gafs boosting",
    "gafs mlp",
)
BUDGETS = {f"gafs boosting {count}": count for count in (0, 3, 12)}  # method: generations
AUTO_SIZE_METHODS = ("rfecv", "boruta", "gafs boosting", "gafs mlp")


def get_model_name(method, table):
    return method.split()[1] + "-regressor" * table.regression


def select_features(args, method, table, size, seed):
    if not method.startswith("gafs"):
        return table_peers.PEERS[method](table, size, seed)
    settings = {"min_features": size, "max_features": size} if size else {}
    if method in BUDGETS:
        settings |= {"generations": BUDGETS[method], "patience": 12}
    selector = GeneticSelector(
        get_model_name(method, table), random_state=seed, **settings | common.get_budget(args)
    )
    return selector.fit(table.x_train, table.y_train).result_.indices


def run_trial(args, part, name, seed):
    """Run every method on one split, single-threaded, so that CPU times are comparable."""
    table, rows = load_table(args, name, seed), []
    size = None if part == "free" else 2 if args.quick else SIZES[name]
    key = {"part": part, "data": name, "seed": seed}
    with threadpool_limits(1):
        if part == "all":
            model = make_model(get_model_name("gafs mlp", table)).set_params(random_state=seed)
            return [
                (
                    key | {"method": "judge"},
                    {"loss": table.compute_reference_loss(), "kept": table.x_test.shape[1]},
                ),
                (key | {"method": "gafs mlp"}, {"loss": float(table.compute_loss(model))}),
            ]
        methods = {"equal": EQUAL_SIZE_METHODS, "free": AUTO_SIZE_METHODS, "budget": BUDGETS}
        for method in methods[part]:
            if method in (args.methods or [method]):
                if method == "catboost" and not common.is_peer_installed("catboost"):
                    continue
                start = time.process_time()
                indices = np.sort(select_features(args, method, table, size, seed)).tolist()
                metrics = {"seconds": time.process_time() - start, "kept": len(indices)}
                rows.append(
                    (
                        key | {"method": method},
                        metrics | {"loss": table.compute_reference_loss(indices)},
                    )
                )
    return rows


def make_benchmark(part):
    def run_benchmark(args, results):
        splits = product(
            ["adult"] if args.quick else SIZES, common.get_seeds(args, 1 if part == "budget" else 3)
        )
        jobs = Parallel(1 if args.quick else -1, return_as="generator")
        for rows in jobs(delayed(run_trial)(args, part, *split) for split in splits):
            for key, metrics in rows:
                results.add(key, **metrics)

    return run_benchmark


def main(argv=None):
    def add_arguments(parser):
        parser.add_argument(
            "--methods", nargs="+", choices={*EQUAL_SIZE_METHODS, *AUTO_SIZE_METHODS, *BUDGETS}
        )

    parts = {part: make_benchmark(part) for part in ("all", "equal", "free", "budget")}
    common.run_benchmarks("everyday", __doc__, parts, argv, add_arguments)


if __name__ == "__main__":
    main()
