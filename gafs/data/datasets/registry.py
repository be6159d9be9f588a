"""The registry of named datasets."""

import re
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import pandas as pd
from sklearn.datasets import load_digits

from gafs.data.dataset import Dataset
from gafs.data.datasets import parity
from gafs.data.datasets.downloads import fetch_dataset
from gafs.data.readers.arrays import read_idx_files, read_npz
from gafs.data.readers.images import assign_labels, read_images
from gafs.exceptions import reject_invalid_input


def _read_zipped_images(path: Path, pattern: str, shape: tuple[int, ...]) -> Dataset:
    """Read the images in `path` whose names match `pattern`, labelled by its first group."""
    with zipfile.ZipFile(path) as archive:
        matches = (re.fullmatch(pattern, name) for name in sorted(archive.namelist()))
        labels = {match[0]: match[1] for match in matches if match}
        dataset = read_images(list(labels), shape=shape, opener=archive.open)
    assign_labels(dataset, list(labels.values()), list(map(PurePosixPath, labels)))
    return dataset


def _load_devanagari() -> Dataset:
    [archive] = fetch_dataset("devanagari")
    dataset = _read_zipped_images(archive, r".*/Train/digit_(\d)/\w+\.png", (32, 32))
    dataset.test = _read_zipped_images(archive, r".*/Test/digit_(\d)/\w+\.png", (32, 32))
    return dataset


def _load_gtsrb() -> Dataset:
    train_path, test_path, labels_path = fetch_dataset("gtsrb")
    dataset = _read_zipped_images(train_path, r".*/(\d{5})/\w+\.ppm", (32, 32, 3))
    dataset.test = _read_zipped_images(test_path, r".*/(\d{5})\.ppm", (32, 32, 3))
    with reject_invalid_input(f"cannot read {labels_path}"):
        classes = pd.read_csv(labels_path, sep=";", index_col="Filename")["ClassId"]
    dataset.test.y = classes[[f"{number:05}.ppm" for number in dataset.test.y]].to_numpy()
    return dataset


def _load_sklearn_digits() -> Dataset:
    digits = load_digits()
    return Dataset.from_array(digits.images, digits.target)


DATASET_LOADERS: dict[str, Callable[[], Dataset]] = {
    "mnist-sample": lambda: read_npz(Path(__file__).with_name("mnist5k.npz")),
    "mnist": lambda: read_idx_files(fetch_dataset("mnist")),
    "fashion-mnist": lambda: read_idx_files(fetch_dataset("fashion-mnist")),
    "devanagari": _load_devanagari,
    "gtsrb": _load_gtsrb,
    "digits": _load_sklearn_digits,
    "parity": parity.load_grid_glyphs,
    "parity-segments": parity.load_segment_glyphs,
}
