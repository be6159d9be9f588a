"""Measure Dask's overhead per evaluation and the parallel speedup."""

import time

from distributed import Client, LocalCluster
from joblib import parallel_config

from benchmarks import common
from gafs import evolve


def measure_speedup(args, results):
    """Time `evolve` on loopback workers, with an error function that sleeps."""
    worker_count = 2 if args.quick else 32
    configurations = (
        [(0, 4)]
        if args.quick
        else [(0, 256), (0.05, 128), (0.5, 32), (0.5, 48), (0.5, 128), (2, 64)]
    )
    cluster_options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    cluster_options["processes"] = not args.quick
    with (
        LocalCluster(
            n_workers=worker_count, threads_per_worker=1, memory_limit=0, **cluster_options
        ) as cluster,
        Client(cluster) as client,
        parallel_config(backend="dask"),
    ):
        client.run(lambda: __import__("gafs.search.evolve") and None)  # exclude import time
        for delay, population in configurations:
            result, seconds = common.time_call(
                evolve, lambda mask, delay=delay: time.sleep(delay) or mask[0], 100,
                population_size=population, generations=2, random_state=0,
            )  # fmt: skip
            results.add(
                {"workers": worker_count, "pause": delay, "population": population},
                milliseconds_each=1000 * seconds / result.evaluations,
                speed_up=delay * result.evaluations / seconds,
            )


PARTS = {"scaling": measure_speedup}


def main(argv=None):
    common.run_benchmarks("cluster", __doc__, PARTS, argv)


if __name__ == "__main__":
    main()
