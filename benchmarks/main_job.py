"""Measure the command's accuracy, run time and memory on MNIST and on small samples."""

from functools import partial
from itertools import product

from joblib import Parallel, delayed

from benchmarks import common, judge
from benchmarks.datasets import DATASETS, load_split

SMALL_DATASETS = ("colon", "leukemia", "warpar10p", "sonar")


def time_run(args, *flags):
    """Run the command. Return the selected indices, and the time and memory."""
    result, seconds, megabytes = common.run_command(args, *flags)
    return result["indices"], {"seconds": seconds, "megabytes": megabytes}


def measure_fitness(name, seed_count, args, results):
    """Run on the image set `name` at pressure 0.3, and score the subsets with the MLP judge."""
    split, runs = load_split(args, name), []
    for seed in common.get_seeds(args, seed_count):
        indices, metrics = time_run(
            args, args.data / DATASETS[name][0], "--pressure", 0.3, "--seed", seed
        )
        runs.append(({"run": name, "seed": seed}, metrics, split, indices))
    judge.add_evaluated_runs(results, runs)


def measure_exact_size(size, args, results):
    """Select exactly `size` pixels of full MNIST and score them with the SVC judge."""
    split, runs = load_split(args, "mnist"), []
    for seed in common.get_seeds(args, 3):
        flags = ("--features", size, "--seed", seed)
        key = {"pixels": size, "seed": seed}
        runs.append((key, *time_run(args, args.data / "mnist", *flags)))
    scores = Parallel(3, prefer="threads")(
        delayed(judge.score_with_svc)(split, run[1]) for run in runs
    )
    for (key, indices, metrics), score in zip(runs, scores, strict=True):
        results.add(key, **metrics, score=score, indices=indices)


def measure_small_datasets(args, results):
    """Time the default command, including nested cross-validation, on small samples."""
    for name, seed in product(
        SMALL_DATASETS[: 1 if args.quick else None], common.get_seeds(args, 3)
    ):
        file, target, _ = DATASETS[name]
        flags = ("--target", target) if target else ()
        metrics = time_run(args, args.data / file, *flags, "--seed", seed)[1]
        results.add({"few rows": name, "seed": seed}, **metrics)


def measure_help_time(args, results):
    seconds = [
        common.measure_subprocess("-m", "gafs.run", "--help")[1] for _ in common.get_seeds(args, 5)
    ]
    results.add({"help": True}, seconds=max(seconds))


PARTS = {
    "sample": partial(measure_fitness, "mnist-sample", 10),
    "full": partial(measure_fitness, "mnist", 1),
    "50": partial(measure_exact_size, 50),
    "25": partial(measure_exact_size, 25),
    "few-rows": measure_small_datasets,
    "help": measure_help_time,
}


def main(argv=None):
    common.run_benchmarks("main_job", __doc__, PARTS, argv)


if __name__ == "__main__":
    main()
