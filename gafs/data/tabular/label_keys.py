"""Finds the key by which a labels file joins the data, and rejects an unsafe join by row order."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import pandas as pd

from gafs.data.tabular.cell_parsing import is_text_column, normalize_spelling, to_categories
from gafs.data.tabular.ids import ID_NAME
from gafs.exceptions import InvalidInputError
from gafs.utils.checks import format_list

MAX_KEY_COLUMNS = 100  # applies separately to the leading columns and the text columns
MIN_UNIQUE_FRACTION = 0.9
MIN_OVERLAP, MIN_NUMBER_OVERLAP = 0.25, 0.9  # numeric columns can overlap by chance


@dataclass(eq=False)
class KeyColumn:
    """A column that may identify the rows of its file."""

    name: str
    cells: pd.Series

    @cached_property
    def values(self) -> pd.Series:
        """The cells as text, in a normal spelling unless that would merge two of them."""
        text = to_categories(self.cells).astype(object).reset_index(drop=True)
        normalized = text.map(normalize_spelling, na_action="ignore")
        return normalized if normalized.nunique() == text.nunique() else text

    @cached_property
    def is_unique(self) -> bool:
        return self.cells.nunique() > max(MIN_UNIQUE_FRACTION * len(self.cells), 1)

    @cached_property
    def is_text(self) -> bool:
        return is_text_column(self.cells)

    @cached_property
    def is_row_number(self) -> bool:
        counters = ([*map(str, range(start, start + len(self.cells)))] for start in (0, 1))
        return self.is_unique and self.values.tolist() in counters

    @property
    def has_id_name(self) -> bool:
        return bool(ID_NAME.fullmatch(self.name)) or self.name in ("0", "sample", "label 0")


def list_key_columns(cells: pd.DataFrame, ignored: set[str]) -> list[KeyColumn]:
    """Return the leading columns and the text columns, other than those named in `ignored`."""
    text_names = [name for name, dtype in cells.dtypes.items() if dtype.kind == "O"]
    names = dict.fromkeys([*cells.columns[:MAX_KEY_COLUMNS], *text_names[:MAX_KEY_COLUMNS]])
    return [KeyColumn(name, cells[name]) for name in names if name.casefold() not in ignored]


def match_keys(
    data_keys: list[KeyColumn], label_keys: list[KeyColumn]
) -> list[tuple[KeyColumn, KeyColumn]]:
    """Return the (data column, labels column) pairs that form the key, or none."""
    # Skip pairs of row-number columns: joining on them equals joining by row order.
    pairs = [*product(data_keys, label_keys)]
    pairs = [(a, b) for a, b in pairs if not (b.is_row_number and a.is_row_number)]
    shared = [pair for pair in pairs if _has_same_name(*pair)]
    ranks = {pair: rank for pair in pairs if (rank := _rank_match(*pair))}
    if not ranks:  # try a composite key of the columns that have the same name
        columns = pd.DataFrame({label.name: label.values for _, label in shared})
        return shared if len(shared) > 1 and not columns.duplicated().any() else []
    best, *ties = [pair for pair, rank in ranks.items() if rank == max(ranks.values())]
    for data_key, label_key in ties:
        expected = best[0].values.map(dict(zip(best[1].values, label_key.values, strict=True)))
        if (expected.notna() & (expected != data_key.values)).any():
            raise InvalidInputError(
                f"the keys {best[0].name!r} and {data_key.name!r} match different rows of the "
                "labels file; remove the wrong one"
            )
    return [best]


def check_row_order(file: str, data_keys: list[KeyColumn], label_keys: list[KeyColumn]) -> None:
    """Raise InvalidInputError if a column of either file may identify the rows."""
    shared = [pair for pair in product(data_keys, label_keys) if _has_same_name(*pair)]
    if differing := [(a, b) for a, b in shared if not a.values.equals(b.values)]:
        raise make_mismatch_error(file, *differing[0])
    # Columns with the same name are equal row by row here, so they do not contradict row order.
    agreeing = {key for pair in shared for key in pair}
    data_key, label_key = (
        next((key for key in keys if key not in agreeing and _is_candidate_key(key)), None)
        for keys in (data_keys, label_keys)
    )
    if data_key and label_key:
        raise make_mismatch_error(file, data_key, label_key)
    # Treat a unique first column of the labels file as its key, regardless of its name.
    unique = [key for key in label_keys[:1] if key.is_unique and not key.is_row_number]
    label_key = label_key or next(iter(unique), None)
    if key := data_key or label_key:
        raise InvalidInputError(
            f"only {'the data' if data_key else file} has a key, {key.name!r} "
            f"({format_list(key.cells, 3)}), so the labels cannot be matched; add it to the other "
            f"file, or pass `drop={[key.name]!r}` if both files have the same row order"
        )


def make_mismatch_error(file: str, data_key: KeyColumn, label_key: KeyColumn) -> InvalidInputError:
    return InvalidInputError(
        f"the key {label_key.name!r} of {file} ({format_list(label_key.cells, 3)}) does not match "
        f"the data's {data_key.name!r} ({format_list(data_key.cells, 3)}) one to one; give both "
        "the same names for the samples, and list each once in the labels file"
    )


def _is_candidate_key(key: KeyColumn) -> bool:
    is_named = key.has_id_name and key.name != "0"  # "0" is a generated column name
    return not key.is_row_number and (is_named or (key.is_unique and key.is_text))


def _has_same_name(data_key: KeyColumn, label_key: KeyColumn) -> bool:
    return normalize_spelling(data_key.name) == normalize_spelling(label_key.name)


def _rank_match(data_key: KeyColumn, label_key: KeyColumn) -> tuple[bool, bool, float] | None:
    """Return (is text, shares its name, overlap), or None if the two columns do not match."""
    is_shared, is_text = _has_same_name(data_key, label_key), label_key.is_text
    if not label_key.is_unique or not (is_shared or is_text == data_key.is_text):
        return None
    if not (is_shared or is_text):
        keys = data_key, label_key
        is_counter = any(key.is_row_number and key.name.startswith("Unnamed") for key in keys)
        if is_counter or not (data_key.has_id_name and label_key.has_id_name):
            return None
    overlap = label_key.values.dropna().drop_duplicates().isin(data_key.values).sum()
    overlap /= max(min(label_key.values.nunique(), data_key.values.nunique()), 1)
    is_match = overlap >= (MIN_OVERLAP if is_shared or is_text else MIN_NUMBER_OVERLAP)
    return (is_text, is_shared, overlap) if is_match else None
