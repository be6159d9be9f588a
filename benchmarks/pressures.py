"""Sweep the pressure, and compare one run's Pareto front with a search at each pressure."""

from benchmarks import common, judge
from benchmarks.datasets import load_split


def sweep_pressure(args, results):
    split, runs = load_split(args, "mnist-sample"), []
    for pressure in (0.3,) if args.quick else (0.1, 0.3, 0.5, 0.7, 0.9):
        selector, seconds = common.time_call(
            split.select, pressure=pressure, random_state=0, **common.get_budget(args)
        )
        runs.append(({"pressure": pressure}, {"seconds": seconds}, split, selector.result_.indices))
        if pressure == 0.3:
            front = [point for point in selector.front_ if point["n_selected"] >= 8 or args.quick]
            for point in front[:: 1 + len(front) // 8]:
                runs.append(
                    ({"front": point["n_selected"]}, {"fe": point["fe"]}, split, point["indices"])
                )
    judge.add_evaluated_runs(results, runs)


PARTS = {"sweep": sweep_pressure}


def main(argv=None):
    common.run_benchmarks("pressures", __doc__, PARTS, argv)


if __name__ == "__main__":
    main()
