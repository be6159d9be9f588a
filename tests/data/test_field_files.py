"""Files as instruments, surveys, archives and other programs write them."""

import csv
import datetime
import io
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pyreadstat
import pytest
from pyarrow import parquet

from gafs.data import Reading, load
from tests.helpers import make_noise, make_quick_selector

ROW_COUNT = 60
X = make_noise(ROW_COUNT, 3)
Y = np.repeat([0, 1], ROW_COUNT // 2)
TABLE = X.assign(y=Y)
SAMPLES = [f"S{index}" for index in range(ROW_COUNT)]
SHUFFLE = np.random.default_rng(0).permutation(ROW_COUNT)


def read_file(name, **options):
    return load(name, Reading(**{"target": "y"} | options))


def read_text(text, name="rows.csv", **options):
    Path(name).write_bytes(text.encode())
    return read_file(name, **options)


def read_frame(table, **options):
    return read_text(table.to_csv(index=False), **options)


def write_workbook(rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(list(row))
    workbook.save("rows.xlsx")


def assert_is_clean_table(dataset):
    assert dataset.X.to_dict("list") == X.to_dict("list") and dataset.y.tolist() == Y.tolist()


# Labels files


def test_labels_are_joined_by_name_and_not_by_row_number():
    labels = pd.DataFrame({"sample": SAMPLES, "y": Y}).iloc[SHUFFLE]
    labels.set_axis(range(ROW_COUNT)).to_csv("labels.csv")
    assert_is_clean_table(read_text(X.assign(sample=SAMPLES).to_csv(), labels="labels.csv"))


@pytest.mark.parametrize(
    "keys",
    [
        {"family": np.arange(ROW_COUNT) // 3, "person": 1000 + 7 * np.arange(ROW_COUNT)},
        {"patient_id": np.arange(ROW_COUNT) // 3, "visit": np.arange(ROW_COUNT) % 3},
    ],
    ids=["numeric key in the second column", "composite key"],
)
def test_labels_are_joined_by_numeric_keys(keys):
    pd.DataFrame(keys).assign(y=Y).iloc[SHUFFLE].to_csv("labels.csv", index=False)
    assert read_frame(pd.DataFrame(keys).join(X), labels="labels.csv").y.tolist() == Y.tolist()


def test_subject_label_is_broadcast_to_its_rows():
    pd.DataFrame({"donor": SAMPLES[:20], "y": Y[::3]})[::-1].to_csv("labels.csv", index=False)
    dataset = read_frame(X.assign(donor=np.repeat(SAMPLES[:20], 3)), labels="labels.csv")
    assert_is_clean_table(dataset)
    assert len(set(dataset.groups)) == 20


@pytest.mark.parametrize(
    ("data_keys", "label_keys", "message"),
    [
        (
            {"sample": [f"X{i + 101}" for i in range(ROW_COUNT)]},
            {"sample": SHUFFLE + 101},
            "'X101'",
        ),
        ({"sample": SAMPLES}, {}, "only the data has a key, 'sample'"),
        ({}, {"number": SHUFFLE + 101}, "only labels.csv has a key, 'number'"),
    ],
)
def test_unmatched_keys_never_fall_back_to_row_order(data_keys, label_keys, message):
    pd.DataFrame(label_keys | {"y": Y}).to_csv("labels.csv", index=False)
    with pytest.raises(ValueError, match=message):
        read_frame(X.assign(**data_keys), labels="labels.csv")


@pytest.mark.parametrize("owner", ["data", "labels"])
def test_dropping_the_only_key_allows_row_order(owner):
    keys = {"data": {}, "labels": {}} | {owner: {"sample": SAMPLES}}
    pd.DataFrame(keys["labels"] | {"y": Y}).to_csv("labels.csv", index=False)
    assert_is_clean_table(
        read_frame(X.assign(**keys["data"]), labels="labels.csv", drop=["sample"])
    )


def test_dropped_key_still_joins_the_labels():
    pd.DataFrame({"sample": SAMPLES, "y": Y}).iloc[SHUFFLE].to_csv("labels.csv", index=False)
    assert_is_clean_table(
        read_frame(X.assign(sample=SAMPLES), labels="labels.csv", drop=["sample"])
    )


def test_key_matching_is_case_insensitive():
    keys = [sample.lower() for sample in SAMPLES]
    pd.DataFrame({"sample": keys, "y": Y}).iloc[SHUFFLE].to_csv("labels.csv", index=False)
    assert_is_clean_table(read_frame(X.assign(sample=SAMPLES), labels="labels.csv"))


def test_row_counter_is_joined_to_a_shuffled_key_of_the_same_name():
    counter = np.arange(1, ROW_COUNT + 1)
    pd.DataFrame({"id": counter, "y": Y}).iloc[SHUFFLE].to_csv("labels.csv", index=False)
    assert_is_clean_table(read_frame(X.assign(id=counter), labels="labels.csv"))


def test_labels_with_an_unnamed_index_are_joined_by_it():
    pd.Series(Y, SAMPLES, name="y").iloc[SHUFFLE].to_csv("labels.csv")
    assert_is_clean_table(read_text(X.set_axis(SAMPLES).to_csv(), labels="labels.csv"))


def test_read_error_names_the_labels_file():
    Path("labels.csv").touch()
    with pytest.raises(ValueError, match=r"labels\.csv: the file is empty"):
        read_frame(X, labels="labels.csv")


def test_duplicate_key_is_rejected():
    pd.DataFrame({"sample": ["S1", *SAMPLES[1:]], "y": Y}).to_csv("labels.csv", index=False)
    with pytest.raises(ValueError, match="'S1' twice"):
        read_frame(X.assign(sample=SAMPLES), labels="labels.csv")


def test_numeric_wavelength_row_is_detected_as_header():
    spectra = make_noise(ROW_COUNT, 8).set_axis(range(900, 916, 2), axis=1)
    spectra[904].rename("sugar").to_csv("sugar.csv", index=False)
    dataset = read_frame(spectra, labels="sugar.csv", target=None)
    assert dataset.X["904"].tolist() == dataset.y.tolist() == spectra[904].tolist()


# Headers and delimited text


def test_geo_series_matrix_is_parsed():
    lines = ['!Series_title\t"Example"', "", "\t".join(["!Sample_geo_accession", *SAMPLES])]
    matrix = X.set_axis(SAMPLES).T.to_csv(sep="\t", index_label="ID_REF")
    text = "\n".join([*lines, "!series_matrix_table_begin", matrix + "!series_matrix_table_end\n"])
    pd.DataFrame({"sample": SAMPLES, "y": Y}).to_csv("labels.csv", index=False)
    assert_is_clean_table(read_text(text, "matrix.txt", transpose=True, labels="labels.csv"))
    with pytest.raises(ValueError, match=r"GEO series matrix.*transpose"):
        read_file("matrix.txt")


@pytest.mark.parametrize(
    "header",
    [
        [["x0", "x1", "x2", "y"], ["mg/L", "cm", "", "class"]],
        [["Panel", "Panel", "Panel", "Outcome"], ["x0", "x1", "x2", "y"], ["Q1", "Q2", "Q3", "-"]],
    ],
    ids=["units", "panels"],
)
def test_extra_header_rows_are_not_data(header):
    rows = [*header, *TABLE.itertuples(index=False)]
    write_workbook(rows)
    assert_is_clean_table(read_file("rows.xlsx"))
    dataset = read_text("\n".join(",".join(map(str, row)) for row in rows))
    assert_is_clean_table(dataset)
    assert f"Read {len(header)} rows as the header" in dataset.notes[0]


def test_survey_question_rows_are_not_data():
    answers = pd.DataFrame(
        np.random.default_rng(0).choice(["Yes", "No"], (80, 4)), columns=[*"abcy"]
    )
    header = [[f"What of {n}?" for n in answers], [json.dumps({"ImportId": n}) for n in answers]]
    table = pd.concat([pd.DataFrame(header, columns=answers.columns), answers])
    assert read_frame(table).y.tolist() == answers.y.tolist()


@pytest.mark.parametrize("row_index", [0, 20])
def test_quoted_line_break_adds_no_row(row_index):
    rows = [
        ["ward", "shift", "y"],
        *(["uvw"[i % 3], "pq"[i % 2], "xy"[i // 30]] for i in range(60)),
    ]
    rows[row_index][0] = "north, east, west\nor south"
    csv.writer(text := io.StringIO()).writerows(rows)
    assert "".join(read_text(text.getvalue()).y) == "x" * 30 + "y" * 30


def test_carriage_returns_end_lines():
    text = TABLE.to_csv(index=False, lineterminator="\r").replace("\r", "\r,0.5,1,0\r", 1)
    assert read_text(text).X.shape == (ROW_COUNT + 1, 3)


def test_long_cell_in_dropped_column_is_accepted():
    assert_is_clean_table(
        read_frame(TABLE.assign(note=["w" * 140_000, *"ab" * 29, ""]), drop=["note"])
    )


def test_line_length_limit_applies_to_every_line(monkeypatch):
    monkeypatch.setattr("gafs.data.readers.delimited.MAX_LINE_LENGTH", 5_000)
    with pytest.raises(ValueError, match="over 5,000 characters"):
        read_text("a,b,y\n" + "1,b,0\n2,c,1\n" * 800 + f"1,{'x' * 5_000},0\n")


@pytest.mark.parametrize("name", ["user_id", "token"])
@pytest.mark.parametrize("ending", ["", "\n", "1,1,1,1,\n"])
def test_long_ids_stay_distinct(name, ending):
    table = TABLE.assign(**{name: 1234567890123456700 + np.arange(ROW_COUNT) // 3})
    groups = read_text(table.to_csv(index=False) + ending).groups
    assert len(set(groups[:ROW_COUNT])) == ROW_COUNT // 3


# Cells


def test_detection_limits_are_numbers():
    dataset = read_frame(TABLE.assign(troponin=["<0.50"] * 40 + [">90"] + [*np.arange(19) + 0.5]))
    assert dataset.X.troponin[39:42].tolist() == [0.25, 90, 0.5]
    assert "'troponin' has 41 value(s) at a detection limit" in dataset.notes[0]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["ND"] * 40 + [*np.arange(20) + 0.5], "'ND' is not a number"),
        (["50%", "0.4"] * 30, "'0.4' lacks the unit '%'"),
        (["$5", "€4"] * 30, "lacks the unit"),
    ],
)
def test_ambiguous_measurements_are_rejected(column, message):
    with pytest.raises(ValueError, match=message):
        read_frame(TABLE.assign(level=column))


def test_na_among_boolean_labels_is_missing_and_among_others_is_ambiguous():
    assert read_frame(X.assign(y=["TRUE", "FALSE", "NA"] * 20)).y.tolist() == ["TRUE", "FALSE"] * 20
    regions = X.assign(y=["EU", "APAC", "NA"] * 20)
    with pytest.raises(ValueError, match="'NA' may be a missing value or a class"):
        read_frame(regions)
    assert len(read_frame(regions, categorical=["y"]).y) == ROW_COUNT


@pytest.mark.parametrize(("y", "code"), [(X.x0.round(1), -99), (Y, -9), (50 + X.x0, 999)])
def test_missing_value_code_in_the_target_is_rejected(y, code, run_cli):
    X.assign(y=np.where(SHUFFLE < 3, code, y)).to_csv("rows.csv", index=False)
    process = run_cli("run", "rows.csv", "--target", "y", "--jobs", 1)
    assert process.status == 2 and f"the value {code}," in process.err


def test_event_column_named_censored_is_ambiguous():
    table = X.assign(y=X.x0.abs(), censored=SHUFFLE < 15)
    with pytest.raises(ValueError, match="'censored' may be true where the row is censored"):
        read_frame(table, event="censored")
    table["censored"] = np.where(table.censored, "censored", "event")
    assert read_frame(table, event="censored").y["censored"].sum() == 45


def test_column_filled_only_in_unlabelled_rows_is_reported():
    dataset = read_frame(pd.concat([TABLE, pd.DataFrame({"ferritin": X.x0})]))
    assert "only in rows with no target: 'ferritin'" in dataset.notes[-1]


def test_model_accepts_values_beyond_float32_range(run_quick_search):
    table = make_noise(120, 4)
    table = table.assign(y=table.x0 + table.x1, x3=[2e37, 8e162, *10 ** (4 + table.x3[2:])])
    table.to_csv("rows.csv", index=False)
    result = run_quick_search("rows.csv", "--target", "y", "--evaluator", "linear")
    assert result["test"]["fe"] < 10 and not result["failures"]


@pytest.mark.parametrize("convert", [lambda value: Decimal(str(value)), np.array])
def test_number_objects_in_a_frame_are_numbers(convert):
    table = X.assign(x1=pd.Series([convert(value) for value in X.x1], dtype=object))
    result = make_quick_selector("linear-regressor").fit(table, X.x1).result_
    assert result.names == ["x1"] and result.fe < 10


@pytest.mark.parametrize("dtype", [object, str])
def test_numbers_mixed_with_text_in_a_frame_are_rejected(dtype):
    table = X.assign(x1=X.x1.astype(dtype).mask(SHUFFLE < 3, "not computed"))
    with pytest.raises(ValueError, match=r"'x1'.*'not computed'"):
        make_quick_selector("linear").fit(table, Y)


# Workbooks


def test_merged_id_cells_define_groups():
    table = TABLE.assign(patient_id=np.repeat(SAMPLES[:20], 3), visit=np.arange(ROW_COUNT) % 3)
    table.set_index(["patient_id", "visit"]).to_excel("rows.xlsx")
    exported = read_frame(table.assign(patient_id=table.patient_id.where(table.visit == 0)))
    for dataset in (read_file("rows.xlsx"), exported):
        assert pd.factorize(dataset.groups)[0].tolist() == (np.arange(ROW_COUNT) // 3).tolist()


def test_formulas_without_values_are_rejected_unless_dropped():
    table = TABLE.assign(ratio=[f"=A{row}/B{row}" for row in range(2, ROW_COUNT + 2)])
    write_workbook([table.columns, *table.itertuples(index=False)])
    with pytest.raises(ValueError, match="row 2, column 'ratio': the formula has no stored value"):
        read_file("rows.xlsx")
    assert_is_clean_table(read_file("rows.xlsx", drop=["ratio"]))


def test_times_of_day_are_seconds():
    seconds = (600 + SHUFFLE**2 // 2 + SHUFFLE).tolist()
    table = TABLE.assign(lap=[datetime.time(0, *divmod(value, 60)) for value in seconds])
    write_workbook([table.columns, *table.itertuples(index=False)])
    table.to_parquet("rows.parquet")
    for dataset in (read_file("rows.xlsx"), read_file("rows.parquet"), read_frame(table)):
        assert dataset.X.lap.tolist() == seconds


# Other formats


@pytest.mark.parametrize(
    "table",
    [
        TABLE.set_axis(SHUFFLE**2).rename_axis("__null_dask_index__"),
        TABLE.assign(sample_id=SAMPLES).set_index("sample_id", drop=False),
        TABLE.assign(month=pd.period_range("2019-01", periods=ROW_COUNT, freq="M")),
        TABLE.set_axis(pd.MultiIndex.from_product([TABLE.columns, [""]]), axis=1),
    ],
    ids=["Dask index", "index that is also a column", "periods", "two column levels"],
)
def test_pandas_and_dask_parquet_files_are_parsed(table):
    table.to_parquet("rows.parquet")
    assert_is_clean_table(dataset := read_file("rows.parquet"))
    assert dataset.groups is None


def test_partitioned_parquet_directory_is_read():
    TABLE.to_parquet("rows", partition_cols=["y"])
    dataset = read_file("rows")
    assert dataset.X.equals(X) and dataset.y.astype(int).tolist() == Y.tolist()


def test_binary_text_in_parquet_is_decoded():
    labels = pyarrow.array([[b"control", b"case"][label] for label in Y], pyarrow.binary())
    parquet.write_table(pyarrow.table(X).append_column("y", labels), "rows.parquet")
    assert set(read_file("rows.parquet").y) == {"control", "case"}


@pytest.mark.parametrize(
    ("java", "python"),
    [
        ("yy-MM-dd", "%y-%m-%d"),
        ("ddMMyyyy", "%d%m%Y"),
        ("\"yyyy-MM-dd'T'HH:mm\"", "%Y-%m-%dT%H:%M"),
    ],
)
def test_arff_dates_follow_their_declared_format(java, python):
    header = f"@relation r\n@attribute d date {java}\n@attribute a numeric\n@attribute y {{0,1}}\n"
    days = pd.date_range("2023-11-20", periods=ROW_COUNT, freq="5D").strftime(python)
    rows = pd.DataFrame({"d": days, "a": X.x0, "y": Y}).to_csv(index=False, header=False)
    times = read_text(f"{header}@data\n{rows}", "rows.arff", time="d").times
    assert set(np.diff(times)) == {5 * 86_400}


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_spss_and_stata_value_labels_are_applied(suffix):
    write = getattr(pyreadstat, f"write_{suffix}")
    write(TABLE, f"rows.{suffix}", variable_value_labels={"y": {0: "well", 1: "ill"}})
    dataset = read_file(f"rows.{suffix}")
    assert dataset.X.equals(X) and dataset.y.tolist() == np.where(Y, "ill", "well").tolist()


def test_spss_declared_missing_values_become_nan():
    table = TABLE.assign(x0=X.x0.mask(SHUFFLE < 5, -99))
    pyreadstat.write_sav(table, "rows.sav", missing_ranges={"x0": [-99]})
    assert read_file("rows.sav").X.x0.isna().sum() == 5
