"""Reader of SPSS and Stata files. Declared missing-value codes become missing."""

from pathlib import Path

from gafs.data.tabular.raw_table import RawTable
from gafs.exceptions import InvalidInputError, reject_invalid_input
from gafs.utils.checks import require_extra
from gafs.utils.limits import check_shape

READERS = {".sav": "read_sav", ".zsav": "read_sav", ".por": "read_por", ".dta": "read_dta"}


def read_statistical_file(path: Path) -> RawTable:
    require_extra("pyreadstat", extra="stats", purpose="reading SPSS and Stata files")
    import pyreadstat

    if path.suffix.lower() not in READERS:
        raise InvalidInputError("an SPSS or Stata file cannot be read compressed; decompress it")
    reader = getattr(pyreadstat, READERS[path.suffix.lower()])
    try:
        with reject_invalid_input():
            metadata = reader(path, metadataonly=True)[1]
            check_shape(metadata.number_rows or 0, metadata.number_columns, dense=True)
            cells = reader(path, dates_as_pandas_datetime=True)[0]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InvalidInputError(f"it is not a valid SPSS or Stata file: {error}") from None
    types = metadata.readstat_variable_types
    categorical = [name for name in types if types[name] == "string"]
    for name, labels in metadata.variable_value_labels.items():
        is_ordered = metadata.variable_measure.get(name) in ("ordinal", "scale")
        if not is_ordered and cells[name].dropna().isin(labels).all():
            is_distinct = len(set(labels.values())) == len(labels)
            cells[name] = cells[name].map(labels) if is_distinct else cells[name]
            categorical.append(name)
    return RawTable(cells.set_axis(cells.index + 1), decimal=".", categorical=categorical)
