"""Measure how time and memory scale with jobs, rows and columns."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from benchmarks import common
from benchmarks.datasets import load_split
from gafs.data import Reading, load

# Times GeneticSelector.fit on saved arrays, in a subprocess.
FIT_SCRIPT = """
import sys, time, numpy, gafs
X, y = (numpy.load(sys.argv[1])[name] for name in "Xy")
selector = gafs.GeneticSelector(pressure=0.3, n_jobs=int(sys.argv[2]), random_state=0)
start = time.perf_counter()
selector.fit(X, y)
print(time.perf_counter() - start)
"""


def measure_parallel_speedup(args, results):
    split = load_split(args, "mnist-sample")
    settings = {"strategy": "classic", "population_size": 20, "generations": 2} | common.get_budget(
        args
    )
    split.select(3, **settings | {"generations": 0, "population_size": 2})  # starts the workers
    for n_jobs in (1,) if args.quick else (1, 2):
        _, seconds = common.time_call(split.select, random_state=0, **settings | {"n_jobs": n_jobs})
        results.add({"jobs": n_jobs}, seconds=seconds)


def measure_shapes(args, results):
    rng, split = np.random.default_rng(0), load_split(args, "mnist")

    def make_wide_data(n_features):
        X = rng.standard_normal((200, n_features), dtype=np.float32)
        return X, X[:, :5].sum(axis=1) > 0

    # Tiled MNIST rows are valid for time and memory, but not for accuracy.
    factories = [
        lambda: make_wide_data(5),  # measures the baseline memory of Python
        lambda: (split.x_train, split.y_train),
        lambda: (np.tile(split.x_train, (10, 1)), np.tile(split.y_train, 10)),
        lambda: make_wide_data(50_000),
    ]
    for make_data in factories[:1] if args.quick else factories:
        with tempfile.TemporaryDirectory() as directory:
            X, y = make_data()
            np.savez(path := Path(directory) / "rows.npz", X=X, y=y)
            script = (
                FIT_SCRIPT.replace("random_state", "generations=0, random_state")
                if args.quick
                else FIT_SCRIPT
            )
            for n_jobs in (1,) if args.quick else (2,):
                seconds, _, megabytes = common.measure_subprocess("-c", script, path, n_jobs)
                results.add(
                    {"shape": f"{X.shape[0]:,} × {X.shape[1]:,}", "n_jobs": n_jobs},
                    seconds=float(seconds),
                    megabytes=megabytes,
                    float32_megabytes=X.size * 4 / 2**20,
                )


def measure_sparse_input(args, results):
    rng = np.random.default_rng(0)
    X = sparse.random(
        *((50, 99) if args.quick else (20_000, 100_000)), density=0.001, format="csr", rng=rng
    )
    signal = X[:, :2_000].sum(axis=1).A1
    with tempfile.TemporaryDirectory() as directory:
        dump_svmlight_file(X, signal > np.median(signal), path := str(Path(directory) / "rows.svm"))
        _, seconds, megabytes = common.run_command(args, path, "--seed", 0, "--jobs", 2)
    key = {"shape": "20,000 × 100,000, sparse", "n_jobs": 2}
    results.add(key, seconds=seconds, megabytes=megabytes)


def measure_csv_reading(args, results):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(10_000, 45)).round(6)).add_prefix("x")
    table = table.assign(
        count=rng.poisson(9, 10_000), town=rng.choice(["Ayr", "Bath", "Cork"], 10_000)
    )
    header, _, body = (
        table.assign(y=rng.choice(["no", "yes"], 10_000)).to_csv(index=False).partition("\n")
    )
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "big.csv"
        path.write_text(header + "\n" + body * (1 if args.quick else 500 * 10**6 // len(body)))
        for repeat in common.get_seeds(args, 2):
            pandas_seconds = common.time_call(pd.read_csv, path)[1]
            seconds = common.time_call(load, path, Reading(target="y"))[1]
            results.add(
                {"csv": repeat},
                pandas_seconds=pandas_seconds,
                seconds=seconds,
                ratio=seconds / pandas_seconds,
            )


def measure_large_files(args, results):
    """Run the default command on a long CSV of numbers and text, and on a wide CSV.

    Each runs twice: once for the time, and once with frequent memory polling.
    """
    rng = np.random.default_rng(0)
    for shape in [(50, 12)] if args.quick else [(500_000, 50), (200, 200_000)]:
        table = pd.DataFrame(rng.standard_normal(shape, np.float32).round(3)).add_prefix("x")
        y = np.where(table.iloc[:, :5].sum(axis=1) > 0, "yes", "no")
        for name in table.columns[-10:] if shape[0] > shape[1] else ():
            table[name] = rng.choice([f"kind {number}" for number in range(12)], shape[0])
        with tempfile.TemporaryDirectory() as directory:
            with (path := Path(directory) / "rows.csv").open(
                "w"
            ) as file:  # to_csv is slow for wide X
                file.write(",".join([*table.columns, "y"]) + "\n")
                np.savetxt(file, np.column_stack([table.to_numpy(), y]), "%s", ",")
            flags = (path, "--target", "y", "--seed", 0)
            seconds = common.run_command(args, *flags)[1]
            megabytes = common.run_command(args, *flags, poll_interval=0.01)[2]
        key = {"shape": f"a CSV of {shape[0]:,} × {shape[1]:,}", "n_jobs": 2}
        results.add(key, seconds=seconds, megabytes=megabytes)


PARTS = {
    "jobs": measure_parallel_speedup,
    "shapes": measure_shapes,
    "sparse": measure_sparse_input,
    "files": measure_large_files,
    "reading": measure_csv_reading,
}


def main(argv=None):
    common.run_benchmarks("scaling", __doc__, PARTS, argv)


if __name__ == "__main__":
    main()
