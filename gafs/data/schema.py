"""The columns and types of the training data, used to parse test rows and new rows."""

import warnings
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gafs.data.dataset import Dataset
from gafs.data.tabular import cell_parsing, dataset_builder
from gafs.data.tabular.cell_parsing import normalize_spelling, to_categories
from gafs.data.tabular.dataset_builder import select_labelled_rows
from gafs.data.tabular.ids import ID_NAME
from gafs.data.tabular.raw_table import RawTable
from gafs.exceptions import InvalidInputError, reject_invalid_input
from gafs.utils.checks import format_list
from gafs.utils.frames import get_column_names, take_submatrix


@dataclass
class Schema:
    """The stored description of a Dataset. Format 1 lacks the fields that have defaults."""

    n_features: int
    features: list[str] | None  # None if X is an array
    categorical: list[str]
    columns: list[str] | None
    has_header: bool
    decimal: str | None
    target: str | None
    roles: dict[str, str]
    text_labels: bool
    image_shape: list[int] | None
    zero_based: bool | None
    targets: list[str] = field(default_factory=list)
    event: str | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)  # keyed by column name
    ids: list[str] = field(default_factory=list)
    dates: list[str] | None = None  # the features converted from dates
    deep: bool = False  # whether images have more than 8 bits per channel
    transposed: bool = False
    from_file: bool = True
    units: dict[str, str] | None = None  # keyed by feature name
    column_labels: list[Any] | None = None  # a DataFrame's numeric column labels
    array_indices: list[int] | None = None  # an array's feature indices, if columns were excluded

    @property
    def id_names(self) -> list[str]:
        return [*self.ids, *filter(None, [self.roles.get("groups")])]

    @classmethod
    def from_dataset(cls, dataset: Dataset, features: Collection[str] | None = None) -> Schema:
        """Build the schema of `dataset`, with the categories of `features` (default: all)."""
        X, labels = dataset.X, pd.DataFrame([] if dataset.event else dataset.y)
        labels = labels.rename(columns={0: dataset.target}) if labels.shape[1] == 1 else labels
        text = {n: X[n] for n in dataset.categorical if features is None or n in features}
        text |= {str(name): column for name, column in labels.items() if column.dtype.kind == "O"}
        return cls(
            n_features=X.shape[1],
            features=get_column_names(X),
            categorical=dataset.categorical,
            columns=dataset.columns,
            has_header=dataset.has_header,
            decimal=dataset.decimal,
            target=dataset.target,
            roles=dataset.roles,
            text_labels=any(dtype.kind == "O" for dtype in labels.dtypes),
            image_shape=list(dataset.image_shape) if dataset.image_shape else None,
            zero_based=dataset.zero_based,
            targets=dataset.targets,
            event=dataset.event,
            categories={str(name): sorted(map(str, text[name].dropna().unique())) for name in text},
            ids=dataset.ids,
            dates=dataset.dates,
            deep=dataset.is_high_bit_depth,
            transposed=dataset.transposed,
            from_file=dataset.name is not None,
            units=dataset.units,
            column_labels=dataset.column_labels,
            array_indices=None if get_column_names(X) else dataset.feature_indices,
        )

    def parse_test_rows(self, table: RawTable) -> Dataset:
        """Parse all features and targets of `table`, matched by name."""
        features = self.features or []
        self._align_names(table, [*features, *self.targets, *filter(None, [self.event])])
        notes, text_targets = list(table.notes), set(self.targets) & set(self.categories)
        for name in text_targets:
            table.cells[name] = self._align_categories(table.cells[name])
        cells, y, row_notes = select_labelled_rows(table, self.targets, self.event, text_targets)
        roles = {role: name for role, name in self.roles.items() if name in cells}
        X = self._parse_columns(cells, features, table.decimal, notes)
        notes += row_notes + _describe_missing_values(X)
        role_arrays = dataset_builder.parse_role_columns(cells, roles, table.decimal)
        subjects = cells[[name for name in self.ids if name in cells]].reset_index(drop=True)
        return Dataset(X, y, self.target, notes=notes, subjects=subjects, **role_arrays)

    def parse_new_rows(self, table: RawTable, features: list[str]) -> Dataset:
        """Parse `features` and the identifiers of `table`, dropping only trailing non-data rows."""
        self._align_names(table, features)
        data_rows, notes = dataset_builder.drop_non_data_rows(table.cells)
        cells = table.cells.loc[: data_rows.index[-1]] if len(data_rows) else table.cells
        if (empty_count := len(table.cells) - len(cells) - len(notes)) > 0:
            notes.append(f"Left out {empty_count:,} empty row(s) at the end.")
        non_features = cells.columns.difference(self.features or [], sort=False)
        ids = [name for name in non_features if name in self.id_names or ID_NAME.fullmatch(name)]
        subjects = pd.DataFrame({name: to_categories(cells[name]) for name in ids}, cells.index)
        X = self._parse_columns(cells, features, table.decimal, notes)
        # Exported tables hold the original cells of columns converted from dates or units.
        converted = [n for n in features if n in (self.dates or ()) or (self.units or {}).get(n)]
        subjects, originals = (t.reset_index(drop=True) for t in (subjects, cells[converted]))
        notes += _describe_missing_values(X)
        return Dataset(X, notes=notes, subjects=subjects, original_cells=originals)

    def parse_features(self, cells: pd.DataFrame, features: list[str]) -> pd.DataFrame:
        """Parse `features` from the DataFrame `cells`, and warn about unseen categories."""
        notes: list[str] = []
        self._align_names(table := RawTable(cells), features)
        X = self._parse_columns(table.cells, features, ".", notes)
        if notes:
            warnings.warn(" ".join(notes), stacklevel=4)
        return X

    def match_arrays(self, dataset: Dataset) -> Dataset:
        """Convert the arrays of `dataset` in place to the training shape and types."""
        shape = tuple(self.image_shape or (self.n_features,))
        if self.array_indices and dataset.X.shape[1:] == (len(self.columns or ()),):
            dataset.X = take_submatrix(dataset.X, None, self.array_indices)
        if sparse.issparse(dataset.X) and self.zero_based is not None:
            dataset.X.resize(dataset.X.shape[0], self.n_features)  # svmlight omits empty columns
        actual = dataset.image_shape or dataset.X.shape[1:2]
        is_reshapable = min(len(actual), len(shape)) <= 1 and np.prod(actual) == np.prod(shape)
        if actual != shape and not is_reshapable:
            raise InvalidInputError(f"its rows have the shape {actual}, but the run's had {shape}")
        if self.features and self.has_header and self.columns:
            raise InvalidInputError("it has no column names to match with the run's")
        with reject_invalid_input(f"cannot convert its rows to a dense array of shape {shape}"):
            if self.image_shape or dataset.image_shape:
                dataset.X = np.asarray(dataset.X).reshape(-1, self.n_features, *shape[2:])
            if self.features:
                dataset.X = pd.DataFrame(dataset.X, columns=self.features)
        if dataset.y is not None and self.text_labels:
            dataset.y = dataset.y.astype(str)
        return dataset

    def _align_names(self, table: RawTable, required: list[str]) -> None:
        """Rename the columns of `table` to the training names, which must include `required`."""
        actual, expected = list(table.cells.columns), self.columns or self.features or required
        if table.has_header:
            exact = set(expected)
            unmatched = {normalize_spelling(name): name for name in exact.difference(actual)}
            names = [n if n in exact else unmatched.pop(normalize_spelling(n), n) for n in actual]
        elif self.has_header:
            raise InvalidInputError("it has no header, so its columns cannot be matched by name")
        else:
            outcomes = {self.target, *self.targets, self.event}
            inputs = [name for name in expected if name not in outcomes]
            names = expected if len(expected) == len(actual) else inputs
            if len(names) != len(actual):
                raise InvalidInputError(f"it has {len(actual)} columns, not {len(expected)}")
        if missing := sorted(set(required).difference(names), key=required.index):
            raise InvalidInputError(f"these columns are missing: {format_list(missing)}")
        table.cells = table.cells.set_axis(names, axis=1)

    def _parse_columns(
        self, cells: pd.DataFrame, names: list[str], decimal: str | None, notes: list[str]
    ) -> pd.DataFrame:
        X, categorical = cells[names], set(self.categorical)
        for index, (name, dtype) in enumerate(X.dtypes.items()):
            if name in categorical:
                X.isetitem(index, self._align_categories(X[name]))
                notes += self._check_unseen_categories(X[name])
            elif not (isinstance(dtype, np.dtype) and dtype.kind in "iuf"):
                X.isetitem(index, self._parse_numbers(X[name], decimal))
                self._check_unit(cells[name], X[name])
            elif self.units and name in self.units:
                self._check_unit(cells[name], X[name])
        return X.reset_index(drop=True)

    def _check_unit(self, cells: pd.Series, numbers: pd.Series) -> None:
        """Reject `cells` in another unit than in training. A currency symbol may be omitted."""
        if self.units is None or not numbers.fillna(0).any():
            return
        expected, actual = self.units.get(str(cells.name), ""), cell_parsing.find_unit(cells)
        if expected != actual and ((expected and actual) or {expected, actual} & {"%", "h:mm:ss"}):
            raise InvalidInputError(
                f"column {cells.name!r} has the unit {actual or 'none'}, as in "
                f"{cells.dropna().iloc[0]}, but the run's had {expected or 'none'}; use the same"
            )

    def _parse_numbers(self, column: pd.Series, decimal: str | None) -> pd.Series:
        if column.dtype.kind == "m":
            return column.dt.total_seconds()
        dates = column if column.dtype.kind == "M" else to_categories(column)
        if not cell_parsing.is_date_column(dates):
            return cell_parsing.parse_column(column, decimal, require_numeric=True)
        if self.dates is not None and column.name not in self.dates:
            raise InvalidInputError(
                f"column {column.name!r} holds dates, such as {dates.dropna().iloc[0]}, where the "
                "run had numbers; a spreadsheet may have converted them"
            )
        return cell_parsing.to_timestamps(dates)

    def _align_categories(self, cells: pd.Series) -> pd.Series:
        """Return `cells` as categories, with the training spelling wherever it is unambiguous."""
        column, categories = to_categories(cells), self.categories.get(str(cells.name), [])
        keys = list(map(normalize_spelling, categories))
        counts = Counter(keys)
        spellings = {key: c for key, c in zip(keys, categories, strict=True) if counts[key] == 1}
        aligned = [spellings.get(normalize_spelling(name), name) for name in column.cat.categories]
        codes, uniques = pd.factorize(pd.Index(aligned), sort=True)
        row_codes = np.append(codes, -1)[column.cat.codes]
        values = pd.Categorical.from_codes(row_codes, uniques.astype(str))
        return pd.Series(values, column.index, name=column.name)

    def _check_unseen_categories(self, column: pd.Series) -> list[str]:
        """Return a note on the values of `column` unseen in training. Raise if all are unseen."""
        categories = self.categories.get(str(column.name), [])
        unseen = column[column.notna() & ~column.isin(categories)]
        if not categories or unseen.empty:
            return []
        examples = format_list(unseen.unique(), 3)
        summary = f"{len(unseen):,} value(s) that the run never saw, such as {examples}"
        if len(unseen) < column.count():
            return [f"Column {column.name!r} has {summary}."]
        expected = format_list(categories, 5)
        raise InvalidInputError(f"column {column.name!r} holds only {summary}; expected {expected}")


def _describe_missing_values(X: pd.DataFrame) -> list[str]:
    """Return notes on the all-missing rows and columns of `X`, which models impute silently."""
    is_missing, notes = X.isna(), []
    if row_count := is_missing.all(axis=1).sum():
        notes.append(f"{row_count:,} row(s) have no value in any column that the run needs.")
    if len(columns := X.columns[is_missing.all()]):
        notes.append(f"These columns have no values: {format_list(columns)}.")
    return notes
