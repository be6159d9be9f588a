"""Measure recovery of a pure feature interaction (three-way XOR)."""

import numpy as np

from benchmarks import common
from gafs import GeneticSelector


def measure_xor_recovery(args, results):
    for noise_count, repeat_count in [(3, 1)] if args.quick else [(100, 10), (1_000, 2)]:
        for seed in range(repeat_count):
            rng = np.random.default_rng(seed)
            X = rng.normal(size=(100 if args.quick else 2_000, noise_count + 3))
            informative = sorted(rng.choice(noise_count + 3, 3, replace=False).tolist())
            y = (X[:, informative] > 0).sum(axis=1) % 2
            selector = GeneticSelector(
                random_state=seed, **{"n_jobs": -1} | common.get_budget(args)
            )
            _, seconds = common.time_call(selector.fit, X, y)
            results.add(
                {"noise": noise_count, "seed": seed},
                exact=selector.result_.indices == informative,
                seconds=seconds,
            )


PARTS = {"xor": measure_xor_recovery}


def main(argv=None):
    common.run_benchmarks("hard_cases", __doc__, PARTS, argv)


if __name__ == "__main__":
    main()
