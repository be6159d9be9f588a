"""Count false detections of subject ids and near-duplicates on independent samples."""

import pandas as pd

from benchmarks import common
from gafs.data import Reading, load
from gafs.data.dataset_rows import build_rows
from gafs.evaluation.tasks import infer_task_type

IMAGE_SOURCES = (
    "mnist5k.npz",
    "mnist",
    "devanagari.npz",
    "gtsrb-grey.npz",
    "gtsrb-colour-sample.npz",
)


def list_sources(args):
    """Yield the family name, the source and the `Reading` of each dataset."""
    if args.quick:
        yield "images", "digits", Reading()
        return
    for path in sorted(args.data.glob("suite/*.parquet")):
        yield "suite", path, Reading(target="target")
    for path in sorted(args.data.glob("spectra/*.parquet")):
        target, *other_targets = pd.read_parquet(path).filter(regex="^y_")
        yield "spectra", path, Reading(target=target, drop=other_targets)
    for name in IMAGE_SOURCES:
        yield "images", args.data / name, Reading()


def main(argv=None):
    args = common.parse_arguments(__doc__, argv)
    results = common.ResultWriter("group_detection", args)
    for family, source, reading in list_sources(args):
        dataset = load(source, reading)
        notes = build_rows(dataset, infer_task_type(dataset.y), {})[1]
        results.add(
            {"family": family, "data": dataset.name},
            grouped_by=dataset.grouped_by,
            id_columns=dataset.ids,
            near_duplicates=any("near-duplicates" in note for note in notes),
        )


if __name__ == "__main__":
    main()
