"""Time each operation through the Python API and the command, on a small and a large table."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import io
from sklearn.datasets import dump_svmlight_file, make_classification

from benchmarks import common
from gafs import GeneticSelector, Result, assess, compare, load_model, study
from gafs.data import Reading, load
from gafs.report import write_report


def save_formats(directory, X, y):
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    for name in ("t.csv", "t.csv.gz"):
        table.to_csv(directory / name, index=False)
    table.to_parquet(directory / "t.parquet")
    table[:5_000].to_excel(directory / "t.xlsx", index=False)
    attributes = "".join(f"@attribute {name} numeric\n" for name in table)
    (directory / "t.arff").write_text(
        f"@relation t\n{attributes}@data\n{table.to_csv(index=False, header=False)}"
    )
    np.savez(directory / "t.npz", X=X, y=y)
    io.savemat(directory / "t.mat", {"X": X, "Y": y})
    dump_svmlight_file(X, y, str(directory / "t.svm"))


def time_operations(args, results, size, directory):
    n_rows, n_features = {"small": (500, 20), "large": (30_000, 60)}[size]
    X, y = make_classification(n_rows, n_features, n_informative=8, n_classes=3, random_state=7)
    save_formats(directory, X := X.round(4), y)

    def time_function(operation, function, *args, **kwargs):
        results.add(
            {"feature": operation, "size": size, "via": "python"},
            seconds=common.time_call(function, *args, **kwargs)[1],
        )

    def time_command(operation, *flags):
        results.add(
            {"feature": operation, "size": size, "via": "command"},
            seconds=common.measure_subprocess(*flags)[1],
        )

    for path in sorted(directory.iterdir()):
        time_function(f"read {path.name[1:]}", load, path, Reading(target="y"))
    selector = GeneticSelector(random_state=0, **{"n_jobs": -1} | common.get_budget(args))
    time_function("fit", selector.set_params(checkpoint=directory / "state.json").fit, X, y)
    time_function("resume", selector.fit, X, y)
    if args.quick:
        return
    holdout_cv = [np.split(np.arange(n_rows), [3 * n_rows // 4])]
    size_on_front = selector.front_[0]["n_selected"]
    time_function("pick", selector.with_size, size_on_front, X, y)
    time_function("study", study, selector.set_params(checkpoint=None), X, y)
    time_function("assess", assess, selector, X, y)
    time_function("compare", compare, selector, X, y, cv=holdout_cv)

    gafs, table, run_directory = (
        ("-m", "gafs"),
        (directory / "t.csv", "--target", "y", "--seed", 0),
        directory / "run",
    )
    results.add(
        {"feature": "import", "size": size, "via": "python"},
        seconds=common.measure_subprocess("-c", "from gafs import GeneticSelector")[1],
    )
    time_command("import", *gafs, "--help")
    time_command("study", *gafs, "run", *table, "--out", run_directory)
    time_command("resume", *gafs, "run", "--resume", "--out", run_directory)
    time_command("assess", *gafs, "run", *table, "--assess", "--out", directory / "assessed")
    time_command("compare", *gafs, "compare", *table, "--out", directory / "compared")
    time_command("apply", *gafs, "apply", run_directory, directory / "t.csv", "--predict")
    time_command("report", *gafs, "report", run_directory)
    result = Result.load(run_directory)
    size_on_front = result.front[0]["n_selected"]
    time_command(
        "pick",
        *gafs,
        "pick",
        run_directory,
        "--features",
        size_on_front,
        "--out",
        directory / "picked",
    )
    time_function("apply", lambda: load_model(run_directory).predict(directory / "t.csv"))
    time_function("report", write_report, result, directory / "report.html")


def make_benchmark(size):
    def run_benchmark(args, results):
        if size == "small" or not args.quick:
            with tempfile.TemporaryDirectory() as directory:
                time_operations(args, results, size, Path(directory))

    return run_benchmark


PARTS = {"small": make_benchmark("small"), "large": make_benchmark("large")}


def main(argv=None):
    common.run_benchmarks("interfaces", __doc__, PARTS, argv)


if __name__ == "__main__":
    main()
