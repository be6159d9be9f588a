"""Run the command on unmodified real tables, and record its time and test error."""

from benchmarks import common

TABLES = {
    "sonar.csv": "--target 60",
    "ionosphere.csv": "--target 34",
    "wdbc.data": "--target 1",
    "spambase.data": "--target 57",
    "arrhythmia.data": "--target 279",
    "german.csv": "--target 20",
    "adult-train.csv": "--target 14",
    "mammography.csv": "--target 6",
    "mushrooms.csv": "--target type",
    "winequality-red.csv": "--target quality",
    "ames_housing.csv": "--target SalePrice",
    "mice.csv": "--target class --drop Genotype Treatment Behavior",
    "CTG.csv": "--target NSP",
    "ad_data.csv": "--target Class",
    "ENB2012_data.xlsx": "--target Y1 --drop Y2",
    **dict.fromkeys(["credit-g.arff", "vote.arff", "Isolet.mat", "madelon.mat", "PCMAC.mat"], ""),
    **dict.fromkeys(["warpAR10P.mat", "colon.mat", "leukemia.mat"], ""),
}


def make_benchmark(name, flags):
    def run_benchmark(args, results):
        if args.quick and results.rows:  # --quick uses the same data for every table
            return
        result, seconds, _ = common.run_command(
            args, args.data / "tables" / name, *flags.split(), "--seed", 0
        )
        summary = {key: result[key] for key in ("n_selected", "n_features_in", "metric")}
        test = {
            key: result["test"][key]
            for key in ("method", "fe", "fe_all_features", "fe_constant", "found")
        }
        results.add({"table": name}, seconds=seconds, **summary, **test)

    return run_benchmark


PARTS = {name: make_benchmark(name, flags) for name, flags in TABLES.items()}


def main(argv=None):
    common.run_benchmarks("real_tables", __doc__, PARTS, argv)


if __name__ == "__main__":
    main()
