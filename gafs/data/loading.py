"""Dispatch of a file, a directory or a dataset name to its reader."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from compression.zstd import ZstdError
from contextlib import contextmanager, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError

from gafs.data.dataset import Dataset, Reading
from gafs.data.datasets.registry import DATASET_LOADERS
from gafs.data.readers import arrays, images
from gafs.data.readers.compression import get_format_suffix
from gafs.data.readers.dialect_detection import AmbiguousDecimalError
from gafs.data.readers.formats import read_table
from gafs.data.readers.parquet import is_parquet
from gafs.data.readers.pixel_rows import parse_image_rows
from gafs.data.schema import Schema
from gafs.data.tabular import identifiers
from gafs.data.tabular.dataset_builder import build_dataset, select_labelled_rows
from gafs.data.tabular.labels import join_labels
from gafs.data.tabular.raw_table import RawTable
from gafs.data.tabular.targets import resolve_target_names
from gafs.data.tabular.transposing import transpose_table
from gafs.exceptions import InvalidInputError
from gafs.utils.checks import format_list

SVMLIGHT_SUFFIXES = (".svm", ".svmlight", ".libsvm")
SPLIT_NAMES = {"train", "test", "val", "valid", "validation"}
ZIP_ERRORS = (zipfile.BadZipFile, NotImplementedError)  # the second: unknown compression
DECOMPRESSION_ERRORS = (EOFError, zlib.error, lzma.LZMAError, ZstdError, *ZIP_ERRORS)
READ_ERRORS = (OSError, UnicodeError, csv.Error, CalamineError, *DECOMPRESSION_ERRORS)
Source = str | PathLike[str]


def load(
    source: Source,
    reading: Reading | None = None,
    test: Source | None = None,
    *,
    detect: identifiers.Detector = identifiers.find_identifiers,
) -> Dataset:
    """Load labelled data from a file, a directory or a named dataset.

    Parameters
    ----------
    source : path or str
        A file, a directory, or the name of a dataset such as "digits".
    reading : Reading, optional
        The target column and the parsing options. Most tables require `target`.
    test : path, optional
        A held-out test set. Its columns are matched to those of `source` by name.
    detect : callable, optional
        Detects the identifier columns and the groups. A resumed run passes a function that
        returns the stored ones.

    Returns
    -------
    Dataset
        The features `X`, the target `y`, and `test` if there is a test set.

    Raises
    ------
    InvalidInputError
        If a file is missing, corrupt or ambiguous. The message starts with its path.

    Examples
    --------
    >>> from gafs.data import load
    >>> dataset = load("digits")
    >>> dataset.X.shape, dataset.image_shape
    ((1797, 64), (8, 8))
    """
    reading, path = reading or Reading(), Path(source)
    if path.is_dir() and (splits := _find_split_paths(path)):
        training_set = load(splits["train"], reading, test or splits.get("test"), detect=detect)
        return replace(training_set, name=path.name)
    with _prefix_errors(source):
        if dataset := _read_arrays(source, reading, None):
            _apply_array_options(dataset, reading)
        else:
            dataset = _load_table(path, reading, detect)
        if dataset.y is None:
            raise InvalidInputError(
                "it has no labels; pass `labels`, an array y, or class directories"
            )
        if dataset.columns is None and not dataset.whole_population:
            dataset.detect_groups = not reading.no_groups
            protected = [*reading.keep, *reading.include]
            columns = identifiers.ColumnSource(dataset, protected, pd.DataFrame())
            dataset = identifiers.exclude_identifiers(columns, detect)
        dataset.name, dataset.transposed = path.resolve().name, reading.transpose
        if dataset.test is not None:
            dataset.test = Schema.from_dataset(dataset).match_arrays(dataset.test)
    if test is not None:
        dataset.test = load_with_schema(test, Schema.from_dataset(dataset), reading)
    if dataset.test is not None:
        with _prefix_errors(test or source):
            _check_test_rows(dataset, dataset.test)
        dataset.notes += [f"Test rows: {note}" for note in dataset.test.notes]
    return dataset


def load_with_schema(
    source: Source, schema: Schema, reading: Reading, needed: list[str] | None = None
) -> Dataset:
    """Load test rows or unlabelled rows with the columns and types of the training data.

    Parameters
    ----------
    source : path or str
        A file, a directory, or the name of a dataset.
    schema : Schema
        The schema of the training data.
    reading : Reading
        The parsing options.
    needed : list of str, optional
        The features to read for prediction. By default, all features and the targets are read.

    Returns
    -------
    Dataset
        The rows of `source`, or its test set if it has one.

    Examples
    --------
    >>> from gafs.data import Reading, load, load_with_schema
    >>> from gafs.data.schema import Schema
    >>> load_with_schema("digits", Schema.from_dataset(load("digits")), Reading()).X.shape
    (1797, 64)
    """
    with _prefix_errors(source):
        if dataset := _read_arrays(source, reading, schema):
            if dataset.test is not None and needed is not None:
                note = f"Used its test rows, and not its {dataset.X.shape[0]:,} training rows."
                dataset.test.notes.append(note)
            return schema.match_arrays(dataset.test or dataset)
        table = _read_table_with_schema(Path(source), schema, reading, needed or [])
        if schema.features is not None and needed is None:
            return schema.parse_test_rows(table)
        is_exported = needed and table.has_header and set(needed) <= set(table.cells)
        if schema.features is not None or is_exported:
            return schema.parse_new_rows(table, needed or [])
        shape = tuple(schema.image_shape or (len(schema.columns or ()) or schema.n_features,))
        if dataset := parse_image_rows(table, shape):
            return schema.match_arrays(dataset)
        raise InvalidInputError(f"expected {np.prod(shape)} numbers per row, after any label")


@contextmanager
def _prefix_errors(source: Source) -> Iterator[None]:
    """Re-raise input errors and read errors as InvalidInputError, prefixed with `source`."""
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"{source}: {error}") from None
    except READ_ERRORS as error:
        raise InvalidInputError(f"{source}: cannot read it: {error}") from None


def _load_table(path: Path, reading: Reading, detect: identifiers.Detector) -> Dataset:
    # Read targets and groups as text: 1.1 and 1.10 may be distinct labels or ids.
    text_columns = [*reading.categorical, *reading.targets, *filter(None, [reading.groups])]
    table = _read_raw_table(path, reading, text_columns, reading.targets)
    has_roles = reading.drop or reading.groups or reading.time or reading.labels or reading.event
    if reading.targets in ([], ["0"]) and not has_roles and (dataset := parse_image_rows(table)):
        return dataset
    return build_dataset(table, reading, detect)


def _read_raw_table(
    path: Path, reading: Reading, text_columns: list[str], expected_names: list[str]
) -> RawTable:
    if reading.transpose:
        table = read_table(path, replace(reading, categorical=["0"]), [])
        table = transpose_table(table, text_columns)
    else:
        table = read_table(path, replace(reading, categorical=text_columns), expected_names)
    return join_labels(table, reading) if reading.labels else table


def _read_table_with_schema(
    path: Path, schema: Schema, reading: Reading, features: list[str]
) -> RawTable:
    """Read `path` in the layout of the training file, unless its header lists `features`."""
    text_columns = [*schema.categorical, *schema.categories, *schema.id_names]
    expected_names = [*features, *(schema.columns or schema.features or ())]

    def read_with_options(**options: Any) -> RawTable:
        try:
            table = _read_raw_table(path, replace(reading, **options), text_columns, expected_names)
        except AmbiguousDecimalError:
            if schema.decimal is None:
                raise
            return read_with_options(**options, decimal=schema.decimal)
        # A short file may contain no decimal separator, so use that of the training file.
        if table.decimal is None and schema.decimal == "," != table.delimiter:
            return read_with_options(**options, decimal=",")
        return table

    if reading.header is not None or (schema.has_header and not schema.transposed):
        return read_with_options()
    if features:
        # Exported tables always have a header. A file in the training layout may be invalid
        # when parsed with one; the final read reports the errors that apply to it.
        with suppress(InvalidInputError):
            table = read_with_options(header=True, transpose=False)
            names = set(table.cells) - set(schema.id_names)
            if names == set(features) or (schema.transposed and names >= set(features)):
                return table
    if schema.transposed:
        return read_with_options(transpose=True)
    return read_with_options(header=False)


def _read_arrays(source: Source, reading: Reading, schema: Schema | None) -> Dataset | None:
    """Read arrays, images or a named dataset. Return None if `source` is a table."""
    path = Path(source)
    shape = tuple(schema.image_shape) if schema and schema.image_shape else None
    is_high_bit_depth = schema.deep if schema else None
    if not path.exists():
        if loader := DATASET_LOADERS.get(str(source)):
            return loader()
        names = format_list(DATASET_LOADERS)
        raise InvalidInputError(f"no such file or directory; the named datasets are {names}")
    if is_parquet(path):
        return None
    if path.is_dir():
        if files := sorted(filter(Path.is_file, filter(arrays.is_idx, path.iterdir()))):
            return arrays.read_idx_files(files)
        return images.read_image_directory(path, reading.image_size, shape, is_high_bit_depth)
    suffix = get_format_suffix(path)
    if suffix in images.SUFFIXES:
        dataset = images.read_images([path], shape=shape, is_high_bit_depth=is_high_bit_depth)
        return replace(dataset, subjects=pd.DataFrame({"file": [path.name]}))
    is_generic_suffix = suffix in ("", ".txt", ".dat", ".t")
    if suffix in SVMLIGHT_SUFFIXES or (is_generic_suffix and arrays.is_svmlight(path)):
        return arrays.read_svmlight(path, bool(schema.zero_based) if schema else None)
    if arrays.is_idx(path):
        labels = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
        y = arrays.read_idx(labels) if labels != path and labels.exists() else None
        return Dataset.from_array(arrays.read_idx(path), y)
    reader = {".npz": arrays.read_npz, ".mat": arrays.read_mat}.get(suffix)
    return reader(path) if reader else None


def _find_split_paths(directory: Path) -> dict[str, Path] | None:
    """Return the entries of `directory` by stem, or None if it has no training split."""
    paths = {path.name.lower().split(".")[0]: path for path in sorted(directory.iterdir())}
    # If other class directories exist, "train" is a class name and not a split.
    subdirectories = {name for name, path in paths.items() if path.is_dir() and name}
    is_split = "train" in paths and (paths["train"].is_file() or subdirectories <= SPLIT_NAMES)
    return paths if is_split else None


def _apply_array_options(dataset: Dataset, reading: Reading) -> None:
    """Join `reading.labels` to `dataset` by row order, and reject options that name a column."""
    if reading.labels:
        table = join_labels(RawTable(pd.DataFrame({"row": np.zeros(dataset.X.shape[0])})), reading)
        names = resolve_target_names(reading.targets or [str(table.target)], list(table.cells))
        cells, dataset.y, _ = select_labelled_rows(table, names, reading.event, set())
        if len(cells) < dataset.X.shape[0]:
            raise InvalidInputError(f"{reading.labels} has rows with no label")
        dataset.target, dataset.targets, dataset.event = names[0], names, reading.event
    if reading.no_groups and dataset.grouped_by:
        dataset.groups = dataset.grouped_by = None
    allowed = {"event", "target", "drop"} if reading.labels else set()
    if [*map(str.lower, reading.targets)] == ["y"]:
        allowed.add("target")
    options = ("event", "target", "groups", "time", "weights", "drop", "categorical", "transpose")
    for name in options:
        if getattr(reading, name) and name not in allowed:
            raise InvalidInputError(f"`{name}` is for tables, but this format holds arrays")


def _check_test_rows(train: Dataset, test: Dataset) -> None:
    """Reject `test` if its labels do not match `train`, or if it leaks by group or by time."""
    if test.y is None or train.y is None:
        raise InvalidInputError("the test rows have no labels")
    if np.asarray(test.y).dtype.kind in "UO" and np.asarray(train.y).dtype.kind not in "UO":
        labels = format_list(pd.unique(np.ravel(test.y)).tolist(), 5)
        raise InvalidInputError(f"its labels are {labels}, not numbers")
    if "groups" in train.roles and train.groups is not None and test.groups is not None:
        overlap = format_list(sorted(set(train.groups).intersection(test.groups)), 5)
        if overlap:
            raise InvalidInputError(f"these groups are in the training rows too: {overlap}")
    if train.times is not None and test.times is not None and test.times.min() < train.times.max():
        raise InvalidInputError("some test rows are earlier than the last training row")
