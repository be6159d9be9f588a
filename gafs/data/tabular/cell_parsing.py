"""Parsing of cells as formatted numbers, missing values, dates and categories."""

import re
import warnings
from collections.abc import Iterable
from decimal import Decimal
from functools import partial
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from gafs.exceptions import InvalidInputError
from gafs.utils.limits import check_limit
from gafs.utils.text import escape_control_characters

MISSING_MARKERS = ["", "?"]
# These are missing values only in numeric columns: in text columns, "None" is a category.
NAN_MARKERS = ["NA", "N/A", "n/a", "na", "#N/A", "NaN", "nan", "NULL", "null", "None", "-", "."]
_FOLDED_NAN_MARKERS = {word.casefold() for word in NAN_MARKERS} | {"--", "–", "—", "<na>", "\\n"}
FORMULA_PREFIX = re.compile(r"'*[=+\-@\t\r]")  # also matches escaped formulas
_PLAIN_NUMBER = re.compile(r"[-+]?\d{1,24}(\.\d{0,24})?(e[-+]?\d\d?)?", re.ASCII)
_CURRENCY = r"[$€£¥₹\s]*"
_NUMBER = {
    decimal: re.compile(
        rf"(?P<open>\()?(?P<sign>[-+−]?){_CURRENCY}(?P<inner_sign>[-−]?)"
        rf"(?P<integer>[1-9]\d{{0,2}}(?:[{grouping}'’\s]\d{{3}})+|\d*)"  # noqa: RUF001
        rf"(?:[{decimal}](?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d+)?"
        rf"{_CURRENCY}(?P<trailing_sign>-?)(?P<percent>%?)(?(open)\))"
    )
    for decimal, grouping in [(".", ","), (",", ".")]
}
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    r"|(19|20)\d\d-(0[1-9]|1[0-2])"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d\d(\d\d)?|[A-Za-z]{3,9} \d\d?, \d{4})([T ]\d\d?:\d\d.*)?"
)

_DURATION = re.compile(r"(\d{1,3}):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_DETECTION_LIMIT = re.compile(r"([<≤>≥])=?\s*(.+)")
_UNIT = re.compile(r"[%$€£¥₹]")
LONG_INTEGER = re.compile(r"[-+]?\d{16,}")  # may exceed the precision of float64
UNCACHED_FORMULA = "#FORMULA!"  # placeholder for a formula with no cached value
AMBIGUOUS_SEPARATOR = "may hold a decimal or a thousands separator; pass `decimal`"
MAX_INVALID_VALUES, MIN_DISTINCT_NUMBERS = 5, 11  # thresholds for treating a column as numeric
_INFINITIES = {sign + name for sign in ("", "+", "-") for name in ("inf", "infinity")}


def clean_cell(cell: str) -> str:
    """Return `cell` in NFC form, without padding, quotes or a formula-escaping apostrophe."""
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        cell = cell[1:-1]
    return normalize("NFC", cell[1:] if cell[:1] == "'" and FORMULA_PREFIX.match(cell) else cell)


def normalize_spelling(text: str) -> str:
    """Return a key for `text` that ignores case, whitespace, Unicode form and number format."""
    text = escape_control_characters(normalize("NFKC", clean_cell(text)))
    text = " ".join(text.casefold().split())
    return f"{Decimal(text).normalize():f}" if _PLAIN_NUMBER.fullmatch(text) else text


def has_leading_zeros(values: Iterable[Any]) -> bool:
    return any(isinstance(value, str) and re.fullmatch(r"0\d+", value) for value in values)


def is_blank(cell: str) -> bool:
    return cell in MISSING_MARKERS or cell.casefold() in _FOLDED_NAN_MARKERS


def parse_number(cell: str, decimal: str) -> float:
    """Return the value of the cleaned `cell` with the separator `decimal`, or NaN."""
    match = _NUMBER[decimal].fullmatch(normalize("NFKC", cell))
    if not match or not (match["integer"] or match["fraction"]):
        return float(cell) if cell.lower() in _INFINITIES else np.nan
    digits = "".join(filter(str.isdigit, match["integer"]))
    value = float(f"{digits}.{match['fraction'] or 0}{match['exponent'] or ''}")
    has_minus = match["sign"] in ("-", "−") or any(match.group("inner_sign", "trailing_sign"))
    return (-value if has_minus or match["open"] else value) / (100 if match["percent"] else 1)


def find_decimal_marks(cell: str) -> set[str]:
    """Return the decimal separators with which the cleaned `cell` parses as a number."""
    return {decimal for decimal in ".," if not np.isnan(parse_number(cell, decimal))}


def to_categories(column: pd.Series) -> pd.Series:
    """Return `column` as a categorical of cleaned strings, with sorted categories."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:
        message = f"column {column.name!r} holds lists or records; exclude it with `drop`"
        raise InvalidInputError(message) from None
    strings = [clean_cell(_format_value(value)) for value in values.tolist()]
    if UNCACHED_FORMULA in strings:
        row = column.index[np.argmax(codes == strings.index(UNCACHED_FORMULA))]
        raise InvalidInputError(
            f"row {row}, column {column.name!r}: the formula has no stored value; "
            "open and save the workbook in a spreadsheet program, or `drop` the column"
        )
    labels = [None if string in MISSING_MARKERS else string for string in strings]
    ranks, categories = pd.factorize(pd.Series([*labels, None]), sort=True)
    values = pd.Categorical.from_codes(ranks[codes], categories.astype(str))
    return pd.Series(values, index=column.index, name=column.name)


def _format_value(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def parse_column(
    column: pd.Series, decimal: str | None, require_numeric: bool = False
) -> pd.Series:
    """Return `column` as numbers or as categories. Errors report its index as the row number."""
    if column.dtype.kind in "iuf":
        return column if isinstance(column.dtype, np.dtype) else column.astype(float)
    if column.dtype.kind in "mM":
        return column
    if decimal == "." and (numbers := _parse_plain_numbers(column)) is not None:
        return numbers
    text = to_categories(column)
    tokens, codes = text.cat.categories.tolist(), text.cat.codes.to_numpy()
    counts = np.bincount(codes[codes >= 0], minlength=len(tokens))
    sample = [token for token in tokens[:: 1 + len(tokens) // 500] if not is_blank(token)]
    if sample and all(map(_DURATION.fullmatch, sample)):
        tokens, decimal = list(map(_convert_duration, tokens)), "."
    elif sample and not require_numeric and not any(map(find_decimal_marks, sample)):
        return text
    if not require_numeric and any(map(LONG_INTEGER.fullmatch, sample)):
        is_complete = codes.min() >= 0 and all(re.fullmatch(r"-?\d{1,19}", t) for t in tokens)
        if is_complete and max(abs(int(token)) for token in tokens) < 2**63:
            return text.astype(str).astype(np.int64)
        floats = [float(token) for token in tokens if token.isdecimal()]
        if len(set(floats)) < len(floats):
            return text  # distinct ids would collide as floats
    # Cells that are already numeric, as in a workbook, do not depend on the decimal separator.
    cells = column.dropna().unique() if column.dtype == object else ()
    numeric_cells = (c for c in cells if isinstance(c, int | float) and not isinstance(c, bool))
    limits = [_DETECTION_LIMIT.fullmatch(token) for token in tokens]
    magnitudes = [limit[2] if limit else token for limit, token in zip(limits, tokens, strict=True)]
    values = _parse_tokens(text, magnitudes, decimal, set(map(_format_value, numeric_cells)))
    is_below_limit = np.array([bool(limit and limit[1] in "<≤") for limit in limits], dtype=bool)
    values[is_below_limit & (values > 0)] /= 2
    is_numeric = ~np.isnan(values)
    is_invalid = ~is_numeric & np.array([not is_blank(token) for token in tokens], dtype=bool)
    if not is_invalid.any():
        _check_single_unit(text, tokens, values)
        return pd.Series(np.append(values, np.nan)[codes], index=column.index, name=column.name)
    numeric_fraction = counts[is_numeric].sum() / counts[is_numeric | is_invalid].sum()
    has_few_invalid = is_invalid.sum() <= MAX_INVALID_VALUES
    is_mostly_numeric = numeric_fraction > (0.5 if counts[is_invalid].sum() == 1 else 0.8)
    is_measurement = is_numeric.sum() >= MIN_DISTINCT_NUMBERS or is_mostly_numeric
    if require_numeric or numeric_fraction > 0.9 or (has_few_invalid and is_measurement):
        remedy = "correct it, or pass the column in `categorical` or `drop`"
        raise _make_cell_error(text, is_invalid, f"is not a number, unlike other cells; {remedy}")
    return text


def _convert_duration(token: str) -> str:
    """Return `token` in seconds if its format is h:mm:ss, and otherwise unchanged."""
    match = _DURATION.fullmatch(token)
    return str(3600 * int(match[1]) + 60 * int(match[2]) + float(match[3])) if match else token


def _check_single_unit(text: pd.Series, tokens: list[str], values: np.ndarray) -> None:
    """Reject `tokens` that mix currencies, or percentages with unitless non-zero numbers."""
    units = np.array([_find_token_unit(token) for token in tokens], dtype=object)
    is_nonzero = ~np.isnan(values) & (values != 0)
    unique_units = set(units[is_nonzero])
    if len(unique_units - {""}) > 1 or unique_units == {"%", ""}:
        unit = max(unique_units)
        problem = f"lacks the unit {unit!r} that other cells have; use one unit in the column"
        raise _make_cell_error(text, is_nonzero & (units != unit), problem)


def _find_token_unit(token: str) -> str:
    match = _UNIT.search(normalize("NFKC", token))
    return match[0] if match else "h:mm:ss" if _DURATION.fullmatch(token) else ""


def find_unit(column: pd.Series) -> str:
    """Return the unit in the raw cells of a numeric `column`: "%", a currency, "h:mm:ss" or ""."""
    if column.dtype.kind != "O":
        return "h:mm:ss" if column.dtype.kind == "m" else ""
    tokens = (clean_cell(str(cell)) for cell in column.dropna()[:1_000])
    return max(map(_find_token_unit, tokens), default="")


def count_detection_limits(column: pd.Series) -> int:
    """Count the raw cells of a numeric `column` that hold a detection limit, such as <0.5."""
    if column.dtype.kind != "O":
        return 0
    counts = column.value_counts()
    return int(counts[counts.index.astype(str).str.contains("[<≤>≥]")].sum())


def check_spelling(labels: pd.Series) -> None:
    """Reject multi-character `labels` that differ only in case or in a trailing period."""
    spellings: dict[str, str] = {}
    for label in labels.value_counts().index:
        canonical = spellings.setdefault(normalize("NFKC", label).casefold().rstrip("."), label)
        if canonical != label and len(label) > 1:
            problem = f"looks like {canonical!r}; correct it, or pass the column in `categorical`"
            raise _make_cell_error(labels, labels.cat.categories == label, problem)


def check_categories(column: pd.Series) -> None:
    try:
        check_limit("categories in one column", len(column.cat.categories))
    except InvalidInputError as error:
        raise InvalidInputError(f"column {column.name!r}: {error}; `drop` excludes it") from None


def is_text_column(column: pd.Series) -> bool:
    sample = column.dropna()[:200] if column.dtype.kind == "O" else []
    return sum(bool(find_decimal_marks(clean_cell(str(c)))) for c in sample) < 0.1 * len(sample)


def is_date_column(column: pd.Series) -> bool:
    if column.dtype.kind != "O":
        return column.dtype.kind == "M"
    tokens = [token for token in map(str, column[:2_000].dropna().unique()) if not is_blank(token)]
    return bool(tokens) and all(map(_DATE.fullmatch, tokens))


def to_timestamps(column: pd.Series) -> pd.Series:
    """Return a date `column` as seconds since the Unix epoch, and a numeric one unchanged."""
    if column.dtype.kind in "iuf":
        return column
    if column.dtype == "category":
        column = _parse_dates(column)
    return (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def _parse_dates(column: pd.Series) -> pd.Series:
    parse_categories = partial(pd.to_datetime, column.cat.categories, errors="coerce", utc=True)
    candidates = [parse_categories(format="ISO8601")]
    if candidates[0].isna().any():
        with warnings.catch_warnings(action="ignore"):  # pandas warns when it infers a format
            candidates += [parse_categories(dayfirst=False), parse_categories(dayfirst=True)]
    valid = [dates for dates in candidates if not dates.isna().any()]
    remedy = "write dates as 2024-02-01"
    if not valid:
        is_invalid = min((dates.isna() for dates in candidates), key=sum)
        raise _make_cell_error(column, is_invalid, f"is not a date or a number; {remedy}")
    if (is_ambiguous := valid[0] != valid[-1]).any():
        raise _make_cell_error(column, is_ambiguous, f"may be day first or month first; {remedy}")
    return pd.Series(valid[0].take(column.cat.codes, fill_value=pd.NaT), index=column.index)


def _parse_plain_numbers(column: pd.Series) -> pd.Series | None:
    """Parse `column` in one vectorized call. Return None unless all cells are plain or missing."""
    if pd.api.types.infer_dtype(column) not in ("string", "categorical"):
        return None
    codes, tokens = pd.factorize(column)
    tokens = np.asarray(tokens, dtype=object)
    values = pd.to_numeric(tokens, errors="coerce").astype(float)
    has_long_ids = (np.isfinite(values) & (np.abs(values) >= 2**53)).any()
    if has_long_ids or not all(is_blank(str(token)) for token in tokens[np.isnan(values)]):
        return None
    return pd.Series(np.append(values, np.nan)[codes], index=column.index, name=column.name)


def _parse_tokens(
    text: pd.Series, tokens: list[str], decimal: str | None, literals: set[str]
) -> np.ndarray:
    """Parse `tokens` with the separator that yields more numbers, or with `decimal` on a tie."""
    with_point, with_comma = (
        np.array([float(t) if t in literals else parse_number(t, mark) for t in tokens], float)
        for mark in ".,"
    )
    if margin := np.isnan(with_comma).sum() - np.isnan(with_point).sum():
        return with_point if margin > 0 else with_comma
    if decimal is None and (is_ambiguous := np.abs(with_point - with_comma) > 0).any():
        raise _make_cell_error(text, is_ambiguous, AMBIGUOUS_SEPARATOR)
    return with_comma if decimal == "," else with_point


def _make_cell_error(text: pd.Series, is_invalid: np.ndarray, problem: str) -> InvalidInputError:
    """Return an error for the first row of `text` whose category `is_invalid`."""
    index = np.append(is_invalid, False)[text.cat.codes].argmax()
    location = f"row {text.index[index]}, column {text.name!r}"
    return InvalidInputError(f"{location}: {text.iloc[index]!r} {problem}")
